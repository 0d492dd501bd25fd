"""The search dialog, which finds clusters, pages and objects by name."""
