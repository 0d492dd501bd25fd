"""A trigram index on SQLite: an FTS5 table without content, which triggers keep.

FTS5 knows rows by a number. A table's own rowid would not outlast a dump, so a second table gives each key one.
"""

import json
import sqlite3
import string
from contextlib import closing
from functools import cache
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

CHARACTER = "char"
_FTS5 = "fts5(text, content='', columnsize=0, detail=none, tokenize='trigram case_sensitive 1')"
# As SQLite's own lower() and LIKE fold them.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@cache
def is_available() -> bool:
    """It is since SQLite 3.34. An older one finds the same rows, by reading them all."""
    with closing(sqlite3.connect(":memory:")) as trial:
        try:
            trial.execute(f"CREATE VIRTUAL TABLE trial USING {_FTS5}")
        except sqlite3.OperationalError:
            return False
    return True


def build(database: BaseDatabaseWrapper, name: str, table: str, document: str) -> None:
    old, new = (f"lower({document.format(row=row)})" for row in ("old.", "new."))
    number = f"(SELECT number FROM {name}_keys WHERE id = {{}}.id)".format
    add = f"INSERT INTO {name} (rowid, text) VALUES ({number('new')}, {new});"
    remove = f"INSERT INTO {name} ({name}, rowid, text) VALUES ('delete', {number('old')}, {old});"
    id_type = "integer" if _has_numbers(database, table) else "text"
    wanted = [
        f"CREATE TABLE {name}_keys (number integer PRIMARY KEY, id {id_type} NOT NULL UNIQUE)",
        f"CREATE VIRTUAL TABLE {name} USING {_FTS5}",
        f"CREATE VIRTUAL TABLE {name}_terms USING fts5vocab({name}, instance)",
        f"CREATE TRIGGER {name}_insert AFTER INSERT ON {table} "
        f"BEGIN INSERT INTO {name}_keys (id) VALUES (new.id); {add} END",
        f"CREATE TRIGGER {name}_update AFTER UPDATE ON {table} WHEN {old} != {new} BEGIN {remove} {add} END",
        f"CREATE TRIGGER {name}_delete AFTER DELETE ON {table} "
        f"BEGIN {remove} DELETE FROM {name}_keys WHERE id = old.id; END",
    ]
    with database.cursor() as cursor:
        if not is_available():
            _drop_triggers(database, name)
        elif not {*wanted} <= {sql for (sql,) in cursor.execute("SELECT sql FROM sqlite_master").fetchall()}:
            drop(database, name)
            for statement in wanted:
                cursor.execute(statement)
            cursor.execute(f"INSERT INTO {name}_keys (id) SELECT id FROM {table} ORDER BY rowid")
            cursor.execute(
                f"INSERT INTO {name} (rowid, text) "
                f"SELECT number, {new} FROM {name}_keys CROSS JOIN {table} AS new USING (id) ORDER BY number"
            )


def drop(database: BaseDatabaseWrapper, name: str) -> None:
    _drop_triggers(database, name)
    with database.cursor() as cursor:
        for table in (f"{name}_terms", name, f"{name}_keys"):
            cursor.execute(f"DROP TABLE IF EXISTS {table}")


def candidates(
    database: BaseDatabaseWrapper,
    name: str,
    table: str,
    document: str,
    text: str,
    always: str,
    required: str,
    at_most: int | None,
) -> tuple[str, list[str]] | None:
    if not is_available():
        return None
    text, also = text.translate(_LOWER), f" {_quoted(required)}" if required else ""
    if len(text) < 3:
        numbers = f"SELECT doc FROM {name}_terms WHERE term >= %s AND term <= %s"
        params = [text, text + chr(0x10FFFF) * 2]
    else:
        numbers = f"SELECT rowid FROM {name}(%s)"
        params = [" ".join(sorted({_quoted(text[start : start + 3]) for start in range(len(text) - 2)})) + also]
    numbers = f"{numbers} UNION ALL SELECT rowid FROM {name}(%s)"
    if at_most:
        numbers = f"SELECT DISTINCT * FROM ({numbers}) LIMIT {at_most}"
    return f"SELECT id FROM {name}_keys WHERE number IN ({numbers})", [*params, _quoted(always) + also]


def as_query(keys: list[Any]) -> tuple[str, list[Any]]:
    return "SELECT value FROM json_each(%s)", [json.dumps(keys)]


def ordinal(time: str) -> str:
    """SQL for Python's `toordinal`, in UTC."""
    return f"CAST(julianday(substr({time}, 1, 10)) - 1721424.5 AS integer)"


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'


def _has_numbers(database: BaseDatabaseWrapper, table: str) -> bool:
    with database.cursor() as cursor:
        cursor.execute("SELECT lower(type) FROM pragma_table_info(%s) WHERE pk", [table])
        return bool(cursor.fetchone()[0] == "integer")


def _drop_triggers(database: BaseDatabaseWrapper, name: str) -> None:
    with database.cursor() as cursor:
        for event in ("insert", "update", "delete"):
            cursor.execute(f"DROP TRIGGER IF EXISTS {name}_{event}")
