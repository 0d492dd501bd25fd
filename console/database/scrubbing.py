"""Replacing what a database cannot store, NUL and lone surrogates, with U+FFFD in every query's parameters.

Much of what the console stores comes from clusters and jobs, and was never checked by a form. One odd event must not
stop the watcher. Both backends do it, so that they hold the same and a backup from one fits the other.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_REPLACEMENT = "\ufffd"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# An escaped backslash is matched too, or the letters after it would be taken for an escape.
_JSON_ESCAPES = re.compile(r"\\\\|(\\u0000|\\ud[89a-f][0-9a-f]{2})")


def _scrubbed(text: str) -> str:
    # Nearly all text is ASCII, for which this test is far quicker than the pattern.
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub(_REPLACEMENT, text)


def may_need_scrubbing(json_text: str) -> bool:
    return "\\u0000" in json_text or "\\ud" in json_text


def scrubbed_json(value: Any, encoder: type[json.JSONEncoder] | None) -> str:
    text = _scrubbed(json.dumps(value, cls=encoder, ensure_ascii=False))
    if not may_need_scrubbing(text):
        return text
    # A whole pair was written as its letter, so a surrogate that an encoder has escaped stands alone.
    return _JSON_ESCAPES.sub(lambda escape: _REPLACEMENT if escape[1] else escape[0], text)


def _scrubbed_values(values: Iterable[object]) -> list[object]:
    # On PostgreSQL, a parameter may be an array.
    return [
        _scrubbed(value) if isinstance(value, str) else _scrubbed_values(value) if type(value) is list else value
        for value in values
    ]


def _scrubbed_params(params: object) -> object:
    """Only raw SQL has named parameters, and ours passes none."""
    return _scrubbed_values(params) if isinstance(params, Sequence) else params


def scrub_params(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
    return execute(sql, [_scrubbed_params(row) for row in params] if many else _scrubbed_params(params), many, context)
