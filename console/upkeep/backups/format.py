"""The backup file. Every later release must read what this one writes: add a format, and never change one.

Format 1 is gzip around lines of JSON. The first line is the header. Each table follows as an object that names the
model and its fields, and then an array for each row. The last line is an object with the number of rows.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import IO, Any

from django.db import models
from django.utils.duration import duration_iso_string

from console.core.command_errors import UpkeepError
from console.sealed import Sealed

FORMAT = 1
_SIGNATURE = b'{"raydeck_backup":'
_DAMAGED = "This backup is damaged or cut short ({}). Use another copy."


@dataclass(frozen=True)
class Header:
    release: str
    made_at: str
    migrations: list[str]
    """All that had been applied, each as `app.name`. They say what the tables looked like."""
    keys: list[str]
    """The fingerprints of the console's encryption keys."""
    key_texts: list[str]
    """The keys themselves, if they were asked for."""


class Writer:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self.rows = 0
        # The bulk is logs, which are compressed already.
        self._stream = gzip.GzipFile("", "wb", 1, file)
        self._write({"raydeck_backup": FORMAT, **asdict(header)})

    def table(self, model: str, fields: list[str]) -> None:
        self._write({"model": model, "fields": fields})

    def row(self, values: tuple[Any, ...]) -> None:
        self.rows += 1
        self._write(values)

    def finish(self) -> None:
        self._write({"rows": self.rows})
        self._stream.close()

    def _write(self, content: object) -> None:
        self._stream.write(json.dumps(content, separators=(",", ":"), default=_plain).encode() + b"\n")


class Reader:
    """Damage may show only at the very end, where gzip keeps its checksum."""

    def __init__(self, file: IO[bytes]) -> None:
        self.rows = 0
        self._stream = gzip.GzipFile("", "rb", fileobj=file)
        try:
            start = self._stream.read(len(_SIGNATURE))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            start = b""
        if start != _SIGNATURE:
            raise UpkeepError("This is not a file as `raydeck backup` writes it. Do not unpack or convert a backup.")
        header = self._next(start)
        if header.pop("raydeck_backup") != FORMAT:
            raise UpkeepError(f"This backup is of a later format. Install Raydeck {header.get('release')} or newer.")
        try:
            self.header = Header(**header)
        except TypeError:
            raise UpkeepError(_DAMAGED.format("its header is incomplete")) from None
        self._line = self._next()

    def tables(self) -> Iterator[tuple[str, list[str], Iterator[list[Any]]]]:
        """Each table's rows must be used up before the next table is asked for."""
        while "model" in self._line:
            yield self._line["model"], self._line["fields"], self._rows()
        self.drain()
        if self._line != {"rows": self.rows}:
            raise UpkeepError(_DAMAGED.format("rows are missing"))

    def drain(self) -> None:
        """Reads on to the checksum, and raises if that does not hold."""
        try:
            while self._stream.read(2**20):
                pass
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UpkeepError(_DAMAGED.format(error)) from None

    def _rows(self) -> Iterator[list[Any]]:
        while isinstance(line := self._next(), list):
            self.rows += 1
            yield line
        self._line = line

    def _next(self, start: bytes = b"") -> Any:
        try:
            return json.loads(start + self._stream.readline())
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
            raise UpkeepError(_DAMAGED.format(error)) from None


def _plain(value: object) -> str:
    match value:
        case Sealed():
            return value.token
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case timedelta():
            return duration_iso_string(value)
        case _:  # times, dates, UUIDs and decimals, with all their digits
            return str(value)


def value_of(field: "models.Field[Any, Any]", plain: Any) -> Any:
    """A field's value, from what the file holds for it."""
    return None if plain is None else field.to_python(plain)
