"""The page that says which of Koordinator's features are on, off or unavailable on a cluster, and why."""
