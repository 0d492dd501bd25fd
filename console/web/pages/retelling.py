"""Shows a stored sentence in the reader's language, whichever language the process that stored it was speaking."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polib
from django.conf import settings
from django.utils.translation import get_language, gettext, to_locale

PLACEHOLDER = re.compile(r"%\((\w+)\)[.\d]*[a-z]")
# Values are held to these, or a message would match several sentences at once, and leave some inside a translation.
_NAMES, _NUMBER = r"(?:[!-~]|(?<=,) )+", r"-?[\d.]+"
# Any three words would pass for “%(some)s of %(total)s”.
_LOOSE = re.compile(r"%\(\w+\)s \w+ %\(\w+\)s")
_LONGEST = 2000


class Wording(NamedTuple):
    """One message, as one language puts it."""

    msgid: str
    pattern: str
    mark: str
    """Its longest fixed part, which rules most texts out before the pattern is compiled."""


def retell(text: str) -> str:
    """Only a text that is one whole message of the catalogue is changed. Its names and causes stay as they are."""
    if len(text) > _LONGEST:
        return text
    for wording in _foreign_wordings(Path(settings.LOCALE_PATHS[0]), get_language() or settings.LANGUAGE_CODE):
        if wording.mark in text and (values := re.fullmatch(wording.pattern, text, re.DOTALL)):
            return PLACEHOLDER.sub(lambda found: values[found[1]], gettext(wording.msgid).replace("%%", "%"))
    return text


@cache
def _foreign_wordings(folder: Path, reader: str) -> list[Wording]:
    """The most exact come first, so that “Create the namespace” is not taken for “Create %(kind)s %(name)s”."""
    texts = {}
    for path in sorted(folder.glob("*/LC_MESSAGES/django.mo")):
        own = path.parents[1].name == to_locale(reader)
        for entry in polib.mofile(str(path)):
            if not (entry.msgctxt or entry.msgid_plural or _LOOSE.fullmatch(entry.msgid)):
                texts[entry.msgid if own else entry.msgstr] = entry.msgid
    order = sorted(texts, key=lambda text: -len(PLACEHOLDER.sub("", text)))
    return [_wording(texts[text], text.replace("%%", "%")) for text in order]


def _wording(msgid: str, text: str) -> Wording:
    pattern, end, seen = "", 0, set()
    for found in PLACEHOLDER.finditer(text):
        name = found[1]
        value = ".+" if name == "cause" else _NAMES if found[0].endswith(("s", "r")) else _NUMBER
        pattern += re.escape(text[end : found.start()]) + (f"(?P={name})" if name in seen else f"(?P<{name}>{value})")
        end = found.end()
        seen.add(name)
    return Wording(msgid, pattern + re.escape(text[end:]), max(PLACEHOLDER.split(text)[::2], key=len))
