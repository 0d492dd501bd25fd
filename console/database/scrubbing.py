"""Replacing what a database cannot store, NUL and lone surrogates, with U+FFFD in every query's parameters.

Much of what the console stores comes from clusters and jobs, and was never checked by a form. One odd event must not
stop the watcher. Both backends do it, so that they hold the same and a backup from one fits the other.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

_REPLACEMENT = "\ufffd"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# An escaped backslash is matched too, or the letters after it would be taken for an escape.
_JSON_ESCAPES = re.compile(r"\\\\|(\\u0000|\\ud[89a-f][0-9a-f]{2})")


def _text(value: Any) -> Any:
    return _UNSTORABLE.sub(_REPLACEMENT, value) if isinstance(value, str) else value


def scrubbed_json(value: Any, encoder: type[json.JSONEncoder] | None) -> str:
    text: str = _text(json.dumps(value, cls=encoder, ensure_ascii=False))
    if "\\u" not in text:
        return text
    # A whole pair was written as its letter, so a surrogate that an encoder has escaped stands alone.
    return _JSON_ESCAPES.sub(lambda escape: _REPLACEMENT if escape[1] else escape[0], text)


def _storable(params: Any) -> Any:
    return [_text(value) for value in params] if isinstance(params, Sequence) else params


def scrub_params(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
    return execute(sql, [_storable(row) for row in params] if many else _storable(params), many, context)
