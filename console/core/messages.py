"""Translated messages that remember their code and arguments, so that a stored one is shown in its reader's language.

A message's code is its entry in the catalogue: the English text with its placeholders.
"""

import json
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from django.db import models
from django.utils import translation
from django.utils.functional import lazy


class Coded(TypedDict):
    """A message as JSON."""

    code: str
    args: NotRequired[dict[str, "Stored | float"]]


Stored = Coded | str

# No text that a release stored before begins with this, the record separator.
_CODED = "\x1e"


class Message(str):
    code: str
    args: Mapping[str, Any] | None = None

    def __mod__(self, args: Any) -> str:
        text = super().__mod__(args)
        if self.args is not None or not isinstance(args, Mapping):
            return text
        # Callers pass whole objects and parameters, of which nothing else may be stored.
        return _message(text, self.code, {name: args[name] for name in args if f"%({name})" in self.code})

    def __str__(self) -> str:
        """So that it survives `str(error)`."""
        return self


def _message(text: str, code: str, args: Mapping[str, object] | None = None) -> Message:
    message = Message(text)
    message.code, message.args = code, args
    return message


def gettext(code: str) -> str:
    return _message(translation.gettext(code), code)


gettext_lazy = lazy(gettext, str)


def join(*sentences: str) -> str:
    parts = {str(number): sentence for number, sentence in enumerate(filter(None, sentences))}
    return gettext(" ".join(f"%({number})s" for number in parts)) % parts if parts else ""


def dump(text: str) -> Stored:
    """For a JSON field."""
    if not isinstance(text, Message):
        return text
    coded = Coded(code=text.code)
    if text.args is not None:
        coded["args"] = {
            name: dump(str(value)) if f"%({name})s" in text.code else float(value) for name, value in text.args.items()
        }
    return coded


def load(stored: Stored) -> str:
    """In the active language. Text without a code stays as it is."""
    if isinstance(stored, str):
        return stored
    message = gettext(stored["code"])
    if "args" not in stored:
        return message
    args = {name: load(value) if isinstance(value, dict) else value for name, value in stored["args"].items()}
    return message % args


class MessageField(models.TextField[str, str]):
    """Text that is read in the active language, if it was written as a `Message`."""

    def get_prep_value(self, value: object) -> str | None:
        text = None if value is None else str(value)
        if isinstance(text, Message) or (text and text.startswith(_CODED)):
            return _CODED + json.dumps(dump(text), ensure_ascii=False)
        return text

    def to_python(self, value: str | None) -> str | None:
        return load(json.loads(value[1:])) if value and value.startswith(_CODED) else value

    def from_db_value(self, value: str | None, *_args: object) -> str | None:
        return self.to_python(value)
