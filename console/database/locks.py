"""Serialising transactions that have no row to lock, such as two that would each create the same thing."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def atomic_with_lock(name: str) -> Iterator[None]:
    """A transaction. Those with one name run one at a time."""
    with transaction.atomic():
        # On SQLite, every transaction holds the one write lock already.
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        yield
