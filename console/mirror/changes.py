"""What has changed in a cluster: one `Change`, and the `ChangeSet` that a follower collects them in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q

from console.web.live.hints import Effect


class Change(NamedTuple):
    """A change to the objects that it is `about`, or with none named, to any in the namespace."""

    namespace: str
    about: tuple[str, ...] = ()
    effect: Effect = "content"


_MOST_OBJECTS = 2000


class ObjectKey(NamedTuple):
    namespace: str
    uid: str


@dataclass
class ChangeSet:
    whole: set[str | None] = field(default_factory=set)
    """Namespaces. None stands for all."""
    objects: set[ObjectKey] = field(default_factory=set)
    turnover: set[str] = field(default_factory=set)
    """The namespaces in which one of `objects` has come or gone."""

    @classmethod
    def everything(cls) -> "ChangeSet":
        return cls({None})

    def __bool__(self) -> bool:
        return bool(self.whole or self.objects)

    def __or__(self, other: "ChangeSet") -> "ChangeSet":
        return ChangeSet(self.whole | other.whole, self.objects | other.objects, self.turnover | other.turnover)

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if not change.about:
                self.whole.add(change.namespace)
            elif change.effect == "presence":
                self.turnover.add(change.namespace)
            self.objects.update(ObjectKey(change.namespace, uid) for uid in change.about if uid)
        # It stays small during a first list, and for a follower that never asks what has changed.
        if len(self.objects) > _MOST_OBJECTS:
            self.whole, self.objects = self.namespaces, set()

    def covers(self, object_key: ObjectKey) -> bool:
        return None in self.whole or object_key.namespace in self.whole or object_key in self.objects

    @property
    def namespaces(self) -> set[str | None]:
        """All that it reaches into."""
        return self.whole | {object_key.namespace for object_key in self.objects}

    def parts(self) -> list[Q]:
        """Filters to apply one at a time: joined by OR, they would use no index."""
        if None in self.whole:
            return [Q()]
        uids = [object_key.uid for object_key in self.objects if object_key.namespace not in self.whole]
        return [Q(namespace__in=self.whole), Q(uid__in=uids)]
