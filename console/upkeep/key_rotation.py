"""Moving every secret to a new encryption key. It finds the sealed fields itself, so a new one cannot be forgotten."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.db import models
from django.utils import timezone

from console.accounts.access import Access
from console.core import keys
from console.core.command_errors import UpkeepError
from console.operations.models import Operation
from console.sealed import Sealed, SealedField
from console.upkeep import heartbeats


class Secret(NamedTuple):
    model: type[models.Model]
    field: str
    pk: Any
    value: Sealed


class KeyUsage(NamedTuple):
    by_key: Counter[str]
    """How many secrets each key opens, by its fingerprint."""
    unreadable: Counter[str]
    """How many secrets no key opens, by the name of their model."""


def key_usage() -> KeyUsage:
    held, found = keys.existing_keys(), KeyUsage(Counter(), Counter())
    for secret in _secrets():
        if key := _key_of(secret.value, held):
            found.by_key[key.fingerprint] += 1
        else:
            found.unreadable[str(secret.model._meta.verbose_name_plural)] += 1
    return found


def rotate() -> int:
    """Safe while the console runs, and safe to repeat. Returns how many secrets it moved."""
    held = keys.existing_keys()
    if not held:
        raise UpkeepError(f"There is no key in {keys.source()}. Check RAYDECK_DATA_DIR and RAYDECK_ENCRYPTION_KEYS.")
    if behind := next((process for process in heartbeats.alive() if process.key != held[0].fingerprint), None):
        raise UpkeepError(
            f"The {behind.role} on {behind.host} has another first key. Give every process the same keys, and "
            "restart those that take them from a variable."
        )
    if not keys.given():
        held = [keys.Key.new(), *held]
        keys.store(held)
    elif len(held) == 1:
        raise UpkeepError(
            "RAYDECK_ENCRYPTION_KEYS holds one key, so there is none to move to. Put one from `raydeck keys new` "
            "before it, restart every process, and run this again."
        )
    moved = 0
    for model, field, pk, value in _secrets():
        if (key := _key_of(value, held)) and key is not held[0]:
            resealed = Sealed(held[0].fernet.encrypt(key.fernet.decrypt(value.token)).decode())
            # What has been written meanwhile is newer, and stays.
            moved += model._base_manager.filter(pk=pk, **{field: value}).update(**{field: resealed})
    Access.system("command line").audit("keys.rotate", held[0].fingerprint, after={"secrets": moved})
    return moved


def retirable() -> list[str]:
    """The fingerprints of every key but the first. Raises UpkeepError unless they can go now."""
    held, used = keys.existing_keys(), key_usage().by_key
    if needed := sum(used[key.fingerprint] for key in held[1:]):
        raise UpkeepError(f"Older keys still hold secrets ({needed}). Run `raydeck keys rotate` first.")
    if keys.given():
        raise UpkeepError("No secret needs an older key. Take those out of RAYDECK_ENCRYPTION_KEYS yourself.")
    if held[1:] and Operation.objects.filter(lease__isnull=False, due_at__gt=timezone.now()).exists():
        raise UpkeepError("An operation is at work, and may have read a secret before it moved. Try again afterwards.")
    return [key.fingerprint for key in held[1:]]


def retire(agreed: list[str]) -> None:
    """Takes them out of the key file. It checks again, since the user may have been long in agreeing."""
    if retirable() != agreed:
        raise UpkeepError("The keys have changed meanwhile, so none is removed. Run this again.")
    for fingerprint in agreed:
        Access.system("command line").audit("keys.retire", fingerprint)
    keys.store([key for key in keys.existing_keys() if key.fingerprint not in agreed])


def _secrets() -> Iterator[Secret]:
    """A few at a time and with no cursor left open, since one may take megabytes and the caller writes."""
    for model in apps.get_models():
        for field in (field.name for field in model._meta.local_fields if isinstance(field, SealedField)):
            every = model._base_manager.exclude(**{field: None}).order_by("pk").values_list("pk", field)
            batch = list(every[:20])
            while batch:
                yield from (Secret(model, field, pk, value) for pk, value in batch)
                batch = list(every.filter(pk__gt=batch[-1][0])[:20])


def _key_of(value: Sealed, held: Sequence[keys.Key]) -> keys.Key | None:
    for key in held:
        with suppress(InvalidToken):
            key.fernet.extract_timestamp(value.token)  # checks the signature, and spares the decryption
            return key
    return None
