"""Users, teams, grants, tokens and the audit log's records, and `Access`, which checks every permission."""
