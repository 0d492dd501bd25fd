"""Encrypted JSON, and the model field that holds it. Every secret in the database is stored this way."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from cryptography.fernet import InvalidToken, MultiFernet
from django.db import models

from console.core.keys import encryption_keys
from console.core.messages import gettext as _
from console.core.problems import Unavailable


@dataclass(frozen=True)
class Sealed:
    """Encrypted JSON. It is opened only on request, so a lost key breaks no list and printing it shows nothing."""

    token: str = field(repr=False)

    @classmethod
    def of(cls, content: Mapping[str, object]) -> Self:
        return cls(encryption_keys()[0].fernet.encrypt(json.dumps(content).encode()).decode())

    def open(self) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads(
                MultiFernet([key.fernet for key in encryption_keys()]).decrypt(self.token)
            )
        except InvalidToken as error:
            raise Unavailable(
                _("This was encrypted with a key that the console no longer has. Restore encryption.key.")
            ) from error
        return content


class SealedField(models.Field[Sealed, Sealed]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["editable"] = False
        super().__init__(*args, **kwargs)

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_args: object) -> Sealed | None:
        return self.to_python(value)

    def to_python(self, value: Sealed | str | None) -> Sealed | None:
        return Sealed(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Sealed | None) -> str | None:
        return None if value is None else value.token

    def value_to_string(self, obj: models.Model) -> str:
        return self.value_from_object(obj).token
