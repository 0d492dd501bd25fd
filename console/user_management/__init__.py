"""Pages, API and commands for signing in, for managing users, teams and grants, and for the audit log."""
