"""Finding, backing up and deleting what an uninstalled add-on has left in a cluster."""
