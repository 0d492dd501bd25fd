"""Indexes that find the rows which contain a text, without reading the others.

They hold nothing of their own, so they are neither in migrations nor in backups: each `migrate` ends by building those
that are missing. That also mends one whose table SQLite has rebuilt.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from types import ModuleType
from typing import Any

from django.db import connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, F, Func, Model, Q
from django.db.models.signals import post_migrate

from console.core.messages import MessageField
from console.database.postgresql import trigrams as on_postgresql
from console.database.sqlite import trigrams as on_sqlite

LONGEST_INDEXED = 20_000
"""Characters of a row. A longer one is a candidate for every search, which keeps the cost of writing it small."""
_TOO_LONG = "\x01\x01\x01"
PERIOD_DAYS = 14
"""Each row also has a trigram of control characters for its period, so that the index can be asked for one alone."""
_SHIFTS = (8, 4, 0)


def period_of(time: datetime) -> int:
    return time.astimezone(UTC).toordinal() // PERIOD_DAYS


def start_of(period: int) -> datetime:
    return datetime.fromordinal(period * PERIOD_DAYS).replace(tzinfo=UTC)


@dataclass(frozen=True)
class TrigramIndex:
    name: str
    model: type[Model]
    columns: tuple[str, ...]
    time: str
    """The column by which the table's lists are ordered."""

    def maintain(self) -> None:
        """Call it in `AppConfig.ready`."""
        post_migrate.connect(self._migrated, sender=self.model._meta.app_config, weak=False, dispatch_uid=self.name)

    def build(self, database: BaseDatabaseWrapper) -> None:
        """Does nothing if it is there, and as it should be."""
        meta = self.model._meta
        _backend(database).build(database, self.name, meta.db_table, self._document(database))

    def drop(self, database: BaseDatabaseWrapper) -> None:
        _backend(database).drop(database, self.name)

    def contains(self, text: str) -> Q:
        """The test itself, which needs no index."""
        return Q(*((f"{column}__icontains", text) for column in self.columns), _connector=Q.OR)

    def candidates(self, text: str, at_most: int | None = None, period: int | None = None) -> Q:
        """Every row that contains the text, and perhaps some more."""
        found = self._query(text, at_most, period)
        return Q(_Among(*found)) if found else Q()

    def few_candidates(self, text: str, at_most: int) -> Q | None:
        """Like `candidates`, but it asks the index now, and gives None if there are more than so many."""
        keys = self._keys(text, at_most + 1)
        if keys is None or len(keys) > at_most:
            return None
        return Q(_Among(*_backend(connection).as_query(keys))) if keys else Q(pk__in=[])

    def has_periods(self, text: str) -> bool:
        """Whether asking for one period is less work than asking for all."""
        return len(text) >= 3 and (connection.vendor != "sqlite" or on_sqlite.is_available())

    def may_occur(self, text: str, period: int) -> bool:
        return self._keys(text, 1, period) != []

    def _keys(self, text: str, at_most: int, period: int | None = None) -> list[Any] | None:
        if (found := self._query(text, at_most, period)) is None:
            return None
        with connection.cursor() as cursor:
            cursor.execute(*found)
            return [key for (key,) in cursor.fetchall()]

    def _query(self, text: str, at_most: int | None, period: int | None) -> tuple[str, list[Any]] | None:
        table, document = self.model._meta.db_table, self._document(connection)
        required = "" if period is None else "".join(chr(16 + (period >> shift & 15)) for shift in _SHIFTS)
        found: tuple[str, list[Any]] | None = _backend(connection).candidates(
            connection, self.name, table, document, text, _TOO_LONG, required, at_most
        )
        return found

    def _document(self, database: BaseDatabaseWrapper) -> str:
        """SQL for a row's text, with `{row}` before each column. Its ends let every letter begin a trigram."""
        parts = []
        for name in self.columns:
            column = f'CAST({{row}}"{name}" AS text)'
            if isinstance(self.model._meta.get_field(name), MessageField):
                find = "instr" if database.vendor == "sqlite" else "strpos"
                column = f"substr({column}, {find}({column}, '{MessageField.TEXT_MARK}') + 1)"
            parts.append(f"coalesce({column}, '')")
        text = " || ' ' || ".join(parts)
        text = f"CASE WHEN length({text}) > {LONGEST_INDEXED} THEN '{_TOO_LONG}' ELSE {text} || '  ' END"
        day, character = _backend(database).ordinal(f'{{row}}"{self.time}"'), _backend(database).CHARACTER
        period = (f"{character}(16 + ((({day} / {PERIOD_DAYS}) >> {shift}) & 15))" for shift in _SHIFTS)
        return " || ".join([text, *period])

    def _migrated(self, using: str, **_: Any) -> None:
        database, table = connections[using], self.model._meta.db_table
        # `migrate` may have been told to stop before the table had these columns.
        if table in database.introspection.table_names():
            with transaction.atomic(using), database.cursor() as cursor:
                present = {column.name for column in database.introspection.get_table_description(cursor, table)}
                if present >= {*self.columns, self.time}:
                    self.build(database)


def _backend(database: BaseDatabaseWrapper) -> ModuleType:
    return on_sqlite if database.vendor == "sqlite" else on_postgresql


class _Among(Func):
    """Whether the row's key is among those that a query gives."""

    output_field = BooleanField()

    def __init__(self, keys: str, params: list[Any]) -> None:
        super().__init__(F("pk"))
        self.keys, self.params = keys, params

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> tuple[str, list[Any]]:
        key, _params = compiler.compile(self.get_source_expressions()[0])
        # With IN, PostgreSQL might walk the table in the order asked for, and look each row up among the keys.
        among = f"IN ({self.keys})" if connection.vendor == "sqlite" else f"= ANY(ARRAY({self.keys}))"
        return f"{key} {among}", self.params
