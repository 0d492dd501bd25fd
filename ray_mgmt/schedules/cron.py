"""When a cron expression fires. Pure; every moment that goes in or comes out is in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.utils.translation import get_language

from console.core.messages import gettext as _

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@cache
def time_zones() -> list[str]:
    # These two are files of the machine, and no place.
    return sorted(available_timezones() - {"localtime", "Factory"})


@dataclass(frozen=True)
class Due:
    missed: datetime | None
    """The first of the ticks that will not fire."""
    fires: datetime | None
    next_at: datetime | None


@dataclass(frozen=True)
class Cron:
    expression: str
    time_zone: str = "UTC"

    @property
    def _fields(self) -> str:
        return _SHORTHANDS.get(self.expression.lower(), self.expression).replace("?", "*")

    def problem(self, now: datetime) -> str:
        if "TZ=" in self.expression.upper():
            return _("Leave the time zone out of the expression. It has a field of its own.")
        if len(self._fields.split()) != 5:
            return _(
                "Write five fields: minute, hour, day of the month, month and day of the week, as in 30 2 * * 1-5."
            )
        try:
            return "" if self.next_after(now) else _("This date never comes.")
        except CronSimError as error:
            return _("This is not a cron expression: %(cause)s.") % {"cause": str(error).lower()}

    def in_words(self) -> str:
        """Empty in any language but English, which is all that cronsim speaks."""
        return CronSim(self._fields, datetime.now(UTC)).explain() if get_language() == "en" else ""

    def ticks_after(self, moment: datetime) -> Iterator[datetime]:
        """As in Debian's cron, a fixed time of day fires once when clocks change: late if it is skipped."""
        for local in CronSim(self._fields, moment.astimezone(ZoneInfo(self.time_zone))):
            # From within a repeated hour, cronsim gives a fixed time's first occurrence, which is past.
            if (tick := local.astimezone(UTC)) > moment:
                yield (moment := tick)

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self.ticks_after(moment), None)

    def due(self, first: datetime, now: datetime, grace: timedelta) -> Due:
        """Of the ticks from `first` to `now`, only the latest fires, and only if it is no older than `grace`."""
        since = max(first, now - grace) - timedelta(microseconds=1)
        latest = max(takewhile(lambda tick: tick <= now, self.ticks_after(since)), default=None)
        return Due(None if latest == first else first, latest, self.next_after(now))
