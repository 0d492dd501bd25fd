"""The colocation policy in Koordinator's ConfigMaps: editing, validating and saving it, and its history."""
