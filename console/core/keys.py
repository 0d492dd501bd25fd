"""The console's own secrets: taken from the environment, or kept in owner-only files in the data folder."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from console.core import environment
from console.core.paths import data_dir


class Key:
    def __init__(self, text: str) -> None:
        self.fernet = Fernet(text)
        self.text = text
        self.fingerprint = hashlib.sha256(text.encode()).hexdigest()[:12]
        """Names the key in messages and backups."""

    @classmethod
    def new(cls) -> Self:
        return cls(Fernet.generate_key().decode())


@cache
def secret_key() -> str:
    """Django's SECRET_KEY, which signs sessions and cookies."""
    if given_key := environment.secret("SECRET_KEY"):
        return given_key
    path = secret_key_file()
    _create(path, lambda: secrets.token_urlsafe(50))
    return path.read_text().strip()


def encryption_keys() -> list[Key]:
    """The keys for `Sealed` values. The first one encrypts; any of them decrypts. If there is none, one is made."""
    if held := existing_keys():
        return held
    _create(key_file(), lambda: Key.new().text)
    return existing_keys()


def existing_keys() -> list[Key]:
    """Read each time, so that running processes follow a rotation."""
    if held := given():
        return held
    try:
        return parse(key_file().read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return []
    except ValueError:
        raise ImproperlyConfigured(f"{key_file()} must hold Fernet keys, one a line. Put your copy back.") from None


def given() -> list[Key]:
    """The encryption keys that the environment gives, if any."""
    try:
        return parse(text) if (text := environment.secret("ENCRYPTION_KEYS")) else []
    except ValueError:
        environment.refuse(
            "ENCRYPTION_KEYS", "must hold Fernet keys (32 bytes in URL-safe base64), with commas between"
        )


def parse(text: str) -> list[Key]:
    """Raises ValueError unless it is one key or more."""
    return [Key(word) for word in text.replace(",", " ").split() or [""]]


def key_file() -> Path:
    return data_dir() / "encryption.key"


def secret_key_file() -> Path:
    return data_dir() / "secret.key"


def source() -> str:
    return "RAYDECK_ENCRYPTION_KEYS" if given() else str(key_file())


def store(held: Sequence[Key]) -> None:
    with _draft(key_file(), "\n".join(key.text for key in held)) as draft:
        draft.replace(key_file())


def _create(path: Path, generate: Callable[[], str]) -> None:
    if path.exists():
        return
    # A link appears whole and never overwrites, so processes that start together agree on one key.
    with _draft(path, generate()) as draft, suppress(FileExistsError):
        os.link(draft, path)


@contextmanager
def _draft(path: Path, content: str) -> Iterator[Path]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w") as file:
            print(content, file=file, flush=True)
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
    # A key must be on the disk, name and all, before anything is encrypted with it.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
