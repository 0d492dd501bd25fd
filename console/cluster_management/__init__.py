"""Pages, API and actions to add, change and remove clusters, and to create and secure namespaces."""
