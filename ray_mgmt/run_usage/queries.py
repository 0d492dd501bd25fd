"""What a run used, as pages and the API show it."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Max
from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from console.kube import kinds
from console.kube.objects import digest_of
from console.mirror.queries import rows
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.run_detail import VisibleRun
from ray_mgmt.run_usage.models import HEAD, Group, RunUsage, Series, Size, Work
from ray_mgmt.run_usage.right_size import FinishedRun, RightSize, Verdict, changes_of, out_of_memory, right_size
from ray_mgmt.run_usage.series import LINES, with_gaps

_GIB = 2**30


@dataclass(frozen=True)
class Peak:
    """The most that any one pod used, in cores and bytes."""

    cpu: float | None
    """None if the run was over before a rate could be measured."""
    memory: int


def peak_of(run: JobRun) -> Peak | None:
    cpu, memory = RunUsage.objects.filter(run=run).values_list("peak_cpu", "peak_memory").first() or (None, None)
    return None if memory is None else Peak(cpu, memory)


@dataclass(frozen=True)
class GroupUsage:
    name: str
    role: str
    size: Size
    peak: dict[str, float | None]
    out_of_memory: bool
    right_size: Size | None

    @property
    def summary(self) -> str:
        """As in "used 0.3 of 4 CPUs and 1.1 of 16 GiB". Of the limit, or else of the request."""
        size, cpu, memory = self.size, self.peak["cpu"], self.peak["memory"]
        if memory is None:
            return _("was not measured")
        cores, room = size["cpu_limit"] or size["cpu_request"], size["memory_limit"] or size["memory_request"]
        of_memory = _("%(used)s of %(size)s GiB") if room else "%(used)s GiB"
        words = {"memory": of_memory % {"used": _short(memory / _GIB), "size": _short((room or 0) / _GIB, 2)}}
        if cpu is None:
            return _("used %(memory)s") % words
        of_cpu = (
            _("%(used)s of 1 CPU") if cores == 1 else _("%(used)s of %(size)s CPUs") if cores else _("%(used)s CPUs")
        )
        words["cpu"] = of_cpu % {"used": _short(cpu), "size": _short(cores or 0, 3)}
        return _("used %(cpu)s and %(memory)s") % words

    @property
    def compared_with(self) -> str:
        """What the sizes in `summary` are, as in "CPU request, memory limit"."""
        size, names = self.size, []
        if self.peak["memory"] is None:
            return ""
        if self.peak["cpu"] is not None and (size["cpu_limit"] or size["cpu_request"]):
            names.append(_("CPU limit") if size["cpu_limit"] else _("CPU request"))
        if size["memory_limit"] or size["memory_request"]:
            names.append(_("memory limit") if size["memory_limit"] else _("memory request"))
        return ", ".join(names)


def _short(value: float, digits: int = 1) -> str:
    return f"{round(value, max(digits, 2) if value < 0.1 else digits):g}"


class VisibleUsage:
    """It reads the series and the tasks only when they are asked for."""

    def __init__(self, shown: VisibleRun) -> None:
        self._shown, self.run = shown, shown.run
        stored = RunUsage.objects.filter(run=self.run).defer("series", "work").first()
        self._stored = stored or RunUsage(run=self.run)
        self.shared = self._stored.shared
        self.peak = {"cpu": self._stored.peak_cpu, "memory": self._stored.peak_memory}
        self.is_measured = self._stored.peak_memory is not None
        self.last_read_at = self._stored.last_read_at
        self.complete = self.run.ended_at is not None and (self._stored.complete or self.run.settled)

    @property
    def reason(self) -> str:
        """Why there are no figures, or no new ones."""
        if self._stored.reason or self.is_measured:
            return self._stored.reason
        return RunUsage.Reason.TOO_LATE if self.complete else ""

    @property
    def explanation(self) -> str:
        if self.reason:
            return f"{RunUsage.Reason(self.reason).label} {self._stored.detail}".strip()
        return "" if self.is_measured else _("Measuring begins when the job reaches Ray.")

    @cached_property
    def groups(self) -> list[GroupUsage]:
        resized = {resize.group: resize.after for resize in self.right_size.resizes}
        return [
            GroupUsage(
                name=group["name"] or "head",
                role="head" if group["name"] == HEAD else "worker",
                size=group["size"],
                peak={name: group["peak"].get(name) for name in LINES},
                out_of_memory=group in self._out_of_memory,
                right_size=resized.get(group["name"]),
            )
            for group in self._stored.groups
        ]

    @cached_property
    def right_size(self) -> RightSize:
        stored = self._stored
        if self.shared:
            return RightSize(Verdict.SHARED)
        if not self.complete:
            return RightSize(Verdict.RUNNING)
        nodes = rows(self.run.cluster, kinds.NODE.name)
        first, last = stored.first_read_at, stored.last_read_at
        run = FinishedRun(
            job=self._job,
            groups=stored.groups,
            succeeded=self.run.status == JobRun.Status.SUCCEEDED,
            seconds=(last - first).total_seconds() if first and last else 0,
            demand=stored.demand,
            causes=self._causes,
            largest_node=nodes.aggregate(most=Max("memory"))["most"] if self._out_of_memory else None,
        )
        return right_size(run)

    @property
    def changes(self) -> dict[str, Any]:
        """The fields of a new job that give it the right size."""
        return changes_of(self._job, self.right_size.resizes) if self.right_size.resizes else {}

    @property
    def work(self) -> Work:
        return self._stored.work

    @property
    def times(self) -> list[int]:
        return self._series.get("times", [])

    def lines_of(self, group: GroupUsage) -> dict[str, list[float | None]]:
        lines = self._series.get("groups", {}).get(HEAD if group.role == "head" else group.name, {})
        return {name: lines.get(name) or [None] * len(self.times) for name in LINES}

    @property
    def outline(self) -> str:
        """It changes when the charts need other lines."""
        return digest_of([self.complete, [(of["name"], of["size"], sorted(of["peak"])) for of in self._stored.groups]])

    @cached_property
    def _series(self) -> Series:
        return with_gaps(self._stored.series)

    @cached_property
    def _job(self) -> dict[str, Any]:
        return {"kind": kinds.RAY_JOB.name, **self.run.spec.open()}

    @cached_property
    def _causes(self) -> set[str]:
        return {finding.code for finding in self._shown.findings}

    @cached_property
    def _out_of_memory(self) -> list[Group]:
        return [] if self.shared else out_of_memory(self._stored.groups, self._causes)


def card_of(shown: VisibleRun) -> VisibleUsage | None:
    """None while there is nothing to say."""
    usage = VisibleUsage(shown)
    return usage if usage.is_measured or usage.reason == RunUsage.Reason.UNREADABLE else None
