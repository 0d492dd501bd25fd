"""The Django project, and all of Raydeck that is not about Ray or add-ons: clusters, users, the mirror, operations."""
