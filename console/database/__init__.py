"""Django's database backends, adjusted so that SQLite and PostgreSQL accept and store the same data."""
