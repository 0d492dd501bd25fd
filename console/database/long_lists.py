"""Reading and counting the first rows of a table that only grows, at a cost that does not grow with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from django.db import connection, transaction
from django.db.models import Model, Q, QuerySet
from django.utils.functional import cached_property

from console.database.trigrams import TrigramIndex, period_of, start_of

M = TypeVar("M", bound=Model)

FEW_ROWS = 5000
"""So many are searched one by one."""
SAMPLE = 1000
"""The newest rows, which tell how common a text is."""
LONGEST_WALK = 15_000
_MOST_PERIODS = 300
_MOST_PERIODS_READ = 8


class LongList(Generic[M]):
    """For a paginator. It has no length, since only reading all of it would tell."""

    def __init__(self, rows: QuerySet[M]) -> None:
        self._rows = rows

    def count_up_to(self, limit: int | None) -> int:
        return self._rows.order_by().values("pk")[:limit].count()

    def __getitem__(self, which: slice) -> list[M]:
        """Sorts and skips keys, which indexes hold, and reads only the rows that are wanted."""
        keys = self._keys(which) if which.stop else []
        # With the same columns and relations. A filter's index might seem a shorter way to the rows than their keys.
        unfiltered = self._rows | self._rows.model._base_manager.all()
        found = {row.pk: row for row in unfiltered.order_by().filter(pk__in=keys)}
        return [found[key] for key in keys if key in found]

    def _keys(self, which: slice) -> list[Any]:
        return list(self._rows.values_list("pk", flat=True)[which])


class MergedList(LongList[M]):
    """Rows that are quicker to find in parts, each by its own index."""

    def __init__(self, rows: QuerySet[M], *parts: LongList[M]) -> None:
        """Each of the rows is in exactly one part, and the parts are in the same order."""
        super().__init__(rows)
        self._parts = parts

    def count_up_to(self, limit: int | None) -> int:
        count = sum(part.count_up_to(limit) for part in self._parts)
        return count if limit is None else min(count, limit)

    def _keys(self, which: slice) -> list[Any]:
        if which.stop > FEW_ROWS:
            return super()._keys(which)
        first = [key for part in self._parts for key in part._keys(slice(0, which.stop))]
        rows = self._rows.model._base_manager.filter(pk__in=first).order_by(*self._rows.query.order_by)
        return list(rows.values_list("pk", flat=True)[which])


class SearchedList(LongList[M]):
    """The rows that contain a text. Every way gives the same ones, and a sample says which way is short.

    For a common text, that is to walk back from the newest row until there are enough. For a rare one, it is to ask
    the index, which knows neither the order nor the other filters. For one that was common once, it is to ask the index
    for one period after another.
    """

    def __init__(self, rows: QuerySet[M], index: TrigramIndex, text: str, also: Q | None = None) -> None:
        """Indexes hold `rows` in the order of the index's `time`. `also` is a test too slow for every row."""
        super().__init__(rows.filter(index.contains(text), also or Q()))
        self._among, self._index, self._text, self._time = rows, index, text, index.time
        self._known: list[Any] = []

    def count_up_to(self, limit: int | None) -> int:
        if self._is_short:
            return super().count_up_to(limit)
        if limit is None:
            return self._every().count()
        for some in self._shortcuts_to_count(limit):
            if LongList(some).count_up_to(limit) == limit:
                return limit
        # A page is about to be asked for, and is among these.
        self._known = list(self._indexed().values_list("pk", flat=True)[:limit])
        return len(self._known)

    def _shortcuts_to_count(self, limit: int) -> Iterator[QuerySet[M]]:
        if (recent := self._recent(limit)) is not None:
            yield recent
        if self._hits > 1 or self._few is None:
            yield self._rows.filter(self._index.candidates(self._text, at_most=3 * limit))

    def _keys(self, which: slice) -> list[Any]:
        if self._is_short:
            return super()._keys(which)
        if len(self._known) >= which.stop:
            return self._known[which]
        order = self._rows.query.order_by[0]
        if order not in (self._time, f"-{self._time}"):
            return list(self._every().values_list("pk", flat=True)[which])
        is_newest_first = order != self._time
        if is_newest_first and (recent := self._recent(which.stop)) is not None:
            with _in_one_process():
                keys = list(recent.values_list("pk", flat=True)[which])
            if len(keys) == which.stop - (which.start or 0):
                return keys
        if self._few is None and (first := self._by_period(which.stop, is_newest_first)) is not None:
            return first[which]
        rows = self._indexed() if is_newest_first else self._every()
        return list(rows.values_list("pk", flat=True)[which])

    def _by_period(self, wanted: int, is_newest_first: bool) -> list[Any] | None:
        """The first so many keys, or None if it is quicker to ask for all periods at once."""
        if not self._index.has_periods(self._text):
            return None
        oldest = self._among.order_by(self._time).values_list(self._time, flat=True)[0]
        periods = range(period_of(oldest), period_of(self._sampled_times[0]) + 1)
        if len(periods) > _MOST_PERIODS:
            return None
        in_order = reversed(periods) if is_newest_first else periods
        keys: list[Any] = []
        for read, period in enumerate(each for each in in_order if self._index.may_occur(self._text, each)):
            if read == _MOST_PERIODS_READ:
                return None
            # A row's own text may hold the trigram of another period.
            rows = self._since(start_of(period)).filter(**{f"{self._time}__lt": start_of(period + 1)})
            rows = rows.filter(self._index.candidates(self._text, period=period))
            keys += rows.values_list("pk", flat=True)[: wanted - len(keys)]
            if len(keys) == wanted:
                break
        return keys

    def _every(self) -> QuerySet[M]:
        """When no match can be passed over, looking up a good part of the rows is slower than reading them all."""
        return self._rows if self._hits > SAMPLE / 5 else self._indexed()

    def _indexed(self) -> QuerySet[M]:
        return self._rows.filter(self._few or self._index.candidates(self._text))

    @cached_property
    def _few(self) -> Q | None:
        return self._index.few_candidates(self._text, SAMPLE)

    def _recent(self, wanted: int) -> QuerySet[M] | None:
        """The matches of twice the time that so many should take, or None if that would be a long walk."""
        if wanted * SAMPLE > self._hits * LONGEST_WALK:
            return None
        newest, oldest = self._sampled_times
        try:
            return self._since(newest - (newest - oldest) * max(2 * wanted / self._hits, 1))
        except OverflowError:
            return None

    def _since(self, time: Any) -> QuerySet[M]:
        return self._rows.filter(**{f"{self._time}__gte": time})

    @cached_property
    def _is_short(self) -> bool:
        return LongList(self._among).count_up_to(FEW_ROWS + 1) <= FEW_ROWS

    @cached_property
    def _sampled_times(self) -> tuple[Any, Any]:
        times = self._among.order_by(f"-{self._time}").values_list(self._time, flat=True)
        return times[0], times[SAMPLE]

    @cached_property
    def _hits(self) -> int:
        return LongList(self._since(self._sampled_times[1])).count_up_to(SAMPLE)


@contextmanager
def _in_one_process() -> Iterator[None]:
    """PostgreSQL takes any text for rare, and would start workers that each walk far past the page's end."""
    if connection.vendor != "postgresql":
        yield
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        yield
