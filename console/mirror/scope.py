"""The part of a cluster that a follower has to look at again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q

from console.mirror.touches import Touch

_MOST_OBJECTS = 2000


class Spot(NamedTuple):
    namespace: str
    uid: str


@dataclass
class Scope:
    whole: set[str | None] = field(default_factory=set)
    """Namespaces. None stands for all."""
    objects: set[Spot] = field(default_factory=set)
    turnover: set[str] = field(default_factory=set)
    """The namespaces in which one of `objects` has come or gone."""

    @classmethod
    def everything(cls) -> "Scope":
        return cls({None})

    def __bool__(self) -> bool:
        return bool(self.whole or self.objects)

    def __or__(self, other: "Scope") -> "Scope":
        return Scope(self.whole | other.whole, self.objects | other.objects, self.turnover | other.turnover)

    def add(self, touches: Iterable[Touch]) -> None:
        for touch in touches:
            if not touch.about:
                self.whole.add(touch.namespace)
            elif touch.effect == "presence":
                self.turnover.add(touch.namespace)
            self.objects.update(Spot(touch.namespace, uid) for uid in touch.about if uid)
        # It stays small during a first list, and for a follower that never asks what has changed.
        if len(self.objects) > _MOST_OBJECTS:
            self.whole, self.objects = self.namespaces, set()

    def covers(self, spot: Spot) -> bool:
        return None in self.whole or spot.namespace in self.whole or spot in self.objects

    @property
    def namespaces(self) -> set[str | None]:
        """All that it reaches into."""
        return self.whole | {spot.namespace for spot in self.objects}

    def parts(self) -> list[Q]:
        """Filters to apply one at a time: joined by OR, they would use no index."""
        if None in self.whole:
            return [Q()]
        uids = [spot.uid for spot in self.objects if spot.namespace not in self.whole]
        return [Q(namespace__in=self.whole), Q(uid__in=uids)]
