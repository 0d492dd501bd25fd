"""PostgreSQL's compilers, but with Django's general one for inserts.

PostgreSQL's own sends each column of a bulk insert as an array, for which psycopg escapes every quotation mark of a
JSON value in Python. That takes longer than the insert.
"""

from django.db.backends.postgresql.compiler import (  # type: ignore[import-untyped]
    SQLAggregateCompiler,
    SQLCompiler,
    SQLDeleteCompiler,
    SQLUpdateCompiler,
)
from django.db.models.sql.compiler import SQLInsertCompiler

__all__ = ["SQLAggregateCompiler", "SQLCompiler", "SQLDeleteCompiler", "SQLInsertCompiler", "SQLUpdateCompiler"]
