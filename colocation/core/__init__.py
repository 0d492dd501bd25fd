"""What the colocation features share: Koordinator's kinds and installation, nodes, amounts and reviewed changes."""
