"""The database's copy of each cluster's objects, kept current by list and watch. Pages read it, not the cluster."""
