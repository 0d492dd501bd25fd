"""What has changed in the mirror.

The store returns a `Change` for each row that it writes or deletes. The watcher passes each on in two directions:

- to followers, in its own process. Each collects them in a `ChangeSet` for each kind, until it next asks. The set
  names single objects by `ObjectKey`.
- to open pages, over Redis, as a `console.web.live.hints.Hint`, which is a `Change` with its kind and its cluster.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q

from console.web.live.hints import Effect

_MOST_OBJECTS = 2000


class Change(NamedTuple):
    """One row that was written or deleted, or with no UIDs, any rows of the namespace."""

    namespace: str
    about: tuple[str, ...] = ()
    """The UIDs of the object and of its parent."""
    effect: Effect = "content"
    only_labels: bool = False
    """Whether only labels without a prefix have changed, which by Kubernetes' convention are the user's own."""


class ObjectKey(NamedTuple):
    """Identifies one object in a `ChangeSet`."""

    namespace: str
    uid: str


@dataclass
class ChangeSet:
    """Changes to one kind, merged. When the objects become too many, only their namespaces are kept."""

    whole_namespaces: set[str | None] = field(default_factory=set)
    """The namespaces in which any object may have changed. None stands for all namespaces."""
    objects: set[ObjectKey] = field(default_factory=set)
    created_or_deleted_in: set[str] = field(default_factory=set)
    """The namespaces in which one of `objects` was created or deleted."""

    @classmethod
    def everything(cls) -> "ChangeSet":
        return cls({None})

    def __bool__(self) -> bool:
        return bool(self.whole_namespaces or self.objects)

    def __or__(self, other: "ChangeSet") -> "ChangeSet":
        return ChangeSet(
            self.whole_namespaces | other.whole_namespaces,
            self.objects | other.objects,
            self.created_or_deleted_in | other.created_or_deleted_in,
        )

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if not change.about:
                self.whole_namespaces.add(change.namespace)
            elif change.effect == "presence":
                self.created_or_deleted_in.add(change.namespace)
            self.objects.update(ObjectKey(change.namespace, uid) for uid in change.about if uid)
        # It stays small during a first list, and for a follower that never asks what has changed.
        if len(self.objects) > _MOST_OBJECTS:
            self.whole_namespaces, self.objects = self.namespaces, set()

    def covers(self, key: ObjectKey) -> bool:
        return None in self.whole_namespaces or key.namespace in self.whole_namespaces or key in self.objects

    @property
    def namespaces(self) -> set[str | None]:
        """Every namespace that has a change."""
        return self.whole_namespaces | {key.namespace for key in self.objects}

    def filters(self) -> list[Q]:
        """Filters for the changed rows. Apply them one at a time: joined by OR, they would use no index."""
        if None in self.whole_namespaces:
            return [Q()]
        uids = [key.uid for key in self.objects if key.namespace not in self.whole_namespaces]
        parts = {"namespace__in": self.whole_namespaces, "uid__in": uids}
        return [Q(**{lookup: values}) for lookup, values in parts.items() if values]
