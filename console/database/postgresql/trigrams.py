"""A trigram index on PostgreSQL: GIN, over a tsvector of each row's trigrams.

pg_trgm would need an extension, finds no text of under three letters, and in some locales no Chinese.
"""

import hashlib
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

CHARACTER = "chr"
# substr() would count its way through the text again for each trigram. The cost keeps plans from calling it.
_FUNCTION = """
CREATE OR REPLACE FUNCTION {name}_trigrams(document text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS $$
DECLARE letters text[] := string_to_array(document, NULL);
BEGIN
    RETURN array_to_tsvector(ARRAY(
        SELECT concat(unnest(letters), unnest(letters[2:]), unnest(letters[3:]))
    ));
END $$
"""


def build(database: BaseDatabaseWrapper, name: str, table: str, document: str) -> None:
    wanted = [
        _FUNCTION.format(name=name),
        # Every search reads the whole list of pending entries.
        f"CREATE INDEX {name} ON {table} USING gin ({_trigrams(name, document)}) WITH (gin_pending_list_limit = 256)",
    ]
    digest = hashlib.sha256("".join(wanted).encode()).hexdigest()
    with database.cursor() as cursor:
        cursor.execute("SELECT obj_description(to_regclass(%s), 'pg_class')", [name])
        if cursor.fetchone()[0] != digest:
            drop(database, name)
            for statement in [*wanted, f"COMMENT ON INDEX {name} IS '{digest}'"]:
                cursor.execute(statement)


def drop(database: BaseDatabaseWrapper, name: str) -> None:
    with database.cursor() as cursor:
        cursor.execute(f"DROP INDEX IF EXISTS {name}")


def candidates(
    database: BaseDatabaseWrapper,
    name: str,
    table: str,
    document: str,
    text: str,
    always: str,
    required: str,
    at_most: int | None,
) -> tuple[str, list[str]]:
    with database.cursor() as cursor:
        # Capitals are as the database's locale has them.
        cursor.execute("SELECT upper(%s)", [text])
        (text,) = cursor.fetchone()
    trigrams = sorted({_quoted(text[start : start + 3]) for start in range(len(text) - 2)})
    query = f"{' & '.join(trigrams) or f'{_quoted(text)}:*'} | {_quoted(always)}"
    query = f"({query}) & {_quoted(required)}" if required else query
    matching = f"SELECT id FROM {table} WHERE {_trigrams(name, document)} @@ query LIMIT {at_most or 'ALL'}"
    # Given the query itself, the planner might read the table, or start workers that take longer than the search.
    return f"SELECT id FROM unnest(ARRAY[CAST(%s AS tsquery)]) AS query, LATERAL ({matching}) AS found", [query]


def as_query(keys: list[Any]) -> tuple[str, list[Any]]:
    return "SELECT unnest(%s)", [keys]


def ordinal(time: str) -> str:
    """SQL for Python's `toordinal`, in UTC."""
    return f"(CAST({time} AT TIME ZONE 'UTC' AS date) - DATE '0001-01-01' + 1)"


def _trigrams(name: str, document: str) -> str:
    return f"{name}_trigrams(upper({document.format(row='')}))"


def _quoted(trigram: str) -> str:
    return "'" + trigram.replace("\\", "\\\\").replace("'", "''") + "'"
