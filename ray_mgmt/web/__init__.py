"""The lists, detail pages, logs, API routes and search of Ray objects."""
