"""Managing users, service accounts, teams and grants, and a user's own password and tokens."""
