"""The SQLite backend, and fixed statistics for its query planner."""
