"""A job's labels: a RayJob's own, or the metadata of a job that was sent straight to Ray. Pure."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

_MOST, _LONGEST_VALUE = 30, 200
_NAME = re.compile(r"[\w./-]{1,317}")
OTHERS_LABELS = re.compile(r"([^/]*\.)?(raydeck\.io|ray\.io|x-k8s\.io|volcano\.sh|koordinator\.sh|sigs\.k8s\.io)/")
"""Labels that have fields of their own, or that a controller sets. A user cannot give them as labels."""
# A user may give these. Lists leave them out, since Helm and the like put them on everything.
_KUBERNETES_LABELS = re.compile(r"([^/]*\.)?(k8s|kubernetes)\.io/")


def is_label_name(text: str) -> bool:
    """It must have a letter, since Django takes a number in a JSON path for an index."""
    return bool(_NAME.fullmatch(text)) and any(character.isalpha() for character in text)


def labels_in(metadata: Any) -> dict[str, str]:
    """The metadata comes from the user's own image, so it may be of any shape and size."""
    entries = metadata.items() if isinstance(metadata, dict) else ()
    fitting = (
        (name, value)
        for name, value in entries
        if is_label_name(name) and isinstance(value, str) and len(value) <= _LONGEST_VALUE
    )
    return users_labels(dict(islice(fitting, _MOST)))


def users_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """The labels that a user gave, without those that the console, operators and schedulers set."""
    own = (name for name in sorted(labels) if not (OTHERS_LABELS.match(name) or _KUBERNETES_LABELS.match(name)))
    return {name: labels[name] for name in own}
