"""The audit log as a file, of any length."""

import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterable
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet

from console.accounts.models import AuditRecord

COLUMNS = [
    "id",
    "at",
    "actor",
    "address",
    "action",
    "refused",
    "cluster",
    "namespace",
    "target",
    "before",
    "after",
    "count",
]
MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}
_BATCH = 500
# A spreadsheet runs a cell that begins so. Some split cells at semicolons or tabs, and ignore the quotes in doing it.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


async def exported(records: QuerySet[AuditRecord], file_type: str) -> AsyncIterator[bytes]:
    """Oldest first. Read in batches, so that a slow download holds neither memory nor a transaction."""
    if file_type == "csv":
        # Without the mark, Excel does not read it as UTF-8.
        yield _as_csv([COLUMNS]).encode("utf-8-sig")
    rows, last = records.order_by("id").values(*COLUMNS), 0
    while batch := [row async for row in rows.filter(id__gt=last)[:_BATCH]]:
        last = batch[-1]["id"]
        if file_type == "csv":
            yield _as_csv(map(_cell, row.values()) for row in batch).encode()
        else:
            yield "".join(f"{_as_json(row)}\n" for row in batch).encode()


def _as_csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _as_json(value: Any, *, ascii_only: bool = True) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=ascii_only)


def _cell(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else _as_json(value, ascii_only=False).strip('"')
    return _FORMULA.sub(r"\1'", text)
