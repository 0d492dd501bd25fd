"""Compiles the translations, with no need for GNU gettext's programs."""

import os
from pathlib import Path

import polib

from console.core.command_errors import ProvisionError


def compile_all(source: Path, target: Path) -> None:
    """Each .po file under `source` becomes a .mo file at the same place under `target`."""
    for catalogue in sorted(source.glob("*/LC_MESSAGES/*.po")):
        try:
            content = polib.pofile(str(catalogue)).to_binary()
            _write(target / catalogue.relative_to(source).with_suffix(".mo"), content)
        except (OSError, UnicodeError) as error:  # polib reports bad syntax as an OSError
            raise ProvisionError(f"Could not compile {catalogue}: {error}.") from error


def _write(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Another process may be reading it, or writing it too.
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    draft.write_bytes(content)
    draft.replace(path)
