"""How an add-on is doing, read from the mirror and from the operations on it."""

from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from operator import or_
from typing import TypedDict

from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from addons.catalog import CATALOG
from addons.catalog.definition import Addon, Settings
from addons.releases.charts import versions_at_hand
from addons.releases.desired_state import DesiredState, default_version, defaults
from addons.releases.models import Installation, Origin
from addons.releases.release import CHART_LABEL, CONTROLLERS, component_names, installation_of
from addons.releases.settings_checks import changed_by_hand, release_pending
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.messages import ngettext
from console.kube import kinds
from console.kube.objects import selects
from console.kube.releases import Revision
from console.mirror.freshness import Freshness, freshness
from console.mirror.models import MirroredObject
from console.mirror.pod_findings import pod_findings
from console.mirror.queries import events_about, has_labels, label, rows
from console.mirror.summaries import ControllerSummary, PodSummary
from console.operations.models import UNFINISHED, Operation, State

APPLY_KIND, UNINSTALL_KIND = "addon.apply", "addon.uninstall"
_VENDORS = {"cceaddon-": "CCE", "ack-": "ACK"}
KUBELET_ANSWERS_WITHIN = timedelta(seconds=45)
_FAILURE_SHOWN = timedelta(hours=1)


class FirstInstallMemo(TypedDict, total=False):
    first: bool
    """Whether the add-on was not installed when the operation began."""


def components_of(addon: Addon, cluster: Cluster) -> QuerySet[MirroredObject]:
    """The add-on's mirrored controllers, whoever installed them. `release.is_component` does this for live ones."""
    every = MirroredObject.objects.filter(cluster=cluster, kind__in=[kind.name for kind in CONTROLLERS]).defer("body")
    marks = [Q(name__in=component_names(addon)), Q(chart__regex=f"^{addon.chart}-[^-]+$")]
    marks += [has_labels(component.labels) for component in addon.components]
    return every.alias(chart=label(CHART_LABEL)).filter(reduce(or_, marks)).order_by("-kind", "name")


def holds_addon(cluster: Cluster, namespace: str) -> str | None:
    installed = Installation.objects.filter(Q(namespace=namespace) | Q(release_namespace=namespace), cluster=cluster)
    names = set(installed.values_list("addon", flat=True))
    for addon in CATALOG.values():
        if addon.name in names or components_of(addon, cluster).filter(namespace=namespace).exists():
            return _("%(namespace)s holds the add-on %(addon)s.") % {"namespace": namespace, "addon": addon.title}
    return None


def _is_stranded(pod: MirroredObject) -> bool:
    """Whether its node has no room for it, or no kubelet that reports on it."""
    summary = PodSummary.of(pod)
    if summary.trouble:
        return summary.trouble["reason"] == "Unschedulable"
    unclaimed = summary.phase == "Pending" and not (summary.started or summary.finished)
    return bool(summary.node and unclaimed and timezone.now() - pod.created_at > KUBELET_ANSWERS_WITHIN)


def _nodes_left_out(name: str, pods: list[MirroredObject]) -> Finding:
    message = ngettext(
        "%(count)d node cannot run its pod, since it is full or has no kubelet.",
        "%(count)d nodes cannot run its pod, since they are full or have no kubelet.",
        len(pods),
    )
    return Finding(
        code="nodes-left-out",
        severity=Severity.WARNING,
        object=name,
        message=message % {"count": len(pods)},
        evidence=", ".join(PodSummary.of(pod).node or pod.name for pod in pods[:20]),
    )


@dataclass(frozen=True)
class AddonState:
    addon: Addon
    cluster: Cluster

    @cached_property
    def installation(self) -> Installation | None:
        return installation_of(self.addon, self.cluster)

    @cached_property
    def current(self) -> DesiredState | None:
        installed = self.installation
        return DesiredState.stored(self.addon, installed.version, installed.overrides) if installed else None

    @cached_property
    def components(self) -> list[MirroredObject]:
        return list(components_of(self.addon, self.cluster))

    @cached_property
    def summaries(self) -> list[ControllerSummary]:
        """One for each of `components`."""
        return [ControllerSummary.of(row) for row in self.components]

    @cached_property
    def pods(self) -> list[MirroredObject]:
        every = rows(self.cluster, kinds.POD.name).order_by("name")
        return [
            pod
            for component, summary in zip(self.components, self.summaries, strict=True)
            if summary.selector
            for pod in every.filter(has_labels(summary.selector), namespace=component.namespace)
        ]

    @cached_property
    def events(self) -> list[MirroredObject]:
        return events_about(self.cluster, [*self.components, *self.pods])

    @cached_property
    def operation(self) -> Operation | None:
        """The one in progress, or else the last."""
        operations = Operation.objects.filter(cluster=self.cluster, target=self.addon.target)
        return operations.filter(state__in=UNFINISHED).last() or operations.first()

    @cached_property
    def freshness(self) -> Freshness:
        states = [freshness(self.cluster, kind.name) for kind in CONTROLLERS]
        return next((state for state in states if not state.current), states[0])

    @property
    def revision(self) -> Revision | None:
        """The last one in Helm's records of its release, whoever made that."""
        return max(self._revisions, key=lambda item: item.number, default=None)

    @cached_property
    def _revisions(self) -> list[Revision]:
        records = rows(self.cluster, kinds.SECRET.name)
        if self.installation:
            named = [(self.installation.release_namespace, self.installation.release)]
        else:
            named = [(summary.release_namespace, summary.release) for summary in self.summaries]
        # With no component yet, as after an install that was cut short, only the usual name gives a release away.
        namespace, name = next((pair for pair in named if pair[1]), ("", self.addon.chart))
        records = records.filter(has_labels({"name": name}), Q(namespace=namespace) if namespace else Q())
        found = (Revision.of(row.namespace, row.labels) for row in records)
        return [item for item in found if item.status != "uninstalled"]

    @property
    def busy(self) -> bool:
        return self.operation is not None and not self.operation.finished

    @property
    def foreign(self) -> bool:
        """Installed, but not by the console."""
        return bool(self.components or self.revision) and self.installation is None and not self.busy

    @property
    def vendor(self) -> str:
        """`CCE` or `ACK`, if their own add-on center looks after it."""
        if not self.foreign:
            return ""
        names = [name for row in self.components for name in (row.name, ControllerSummary.of(row).release)]
        return next((vendor for name in names for prefix, vendor in _VENDORS.items() if name.startswith(prefix)), "")

    @property
    def stuck(self) -> bool:
        return self.revision is not None and self.revision.pending and not self.busy and not self.vendor

    @property
    def adoptable(self) -> bool:
        return (
            (self.foreign or self.changed_by_hand) and self.revision is not None and not self.vendor and not self.stuck
        )

    @property
    def changed_by_hand(self) -> bool:
        return self.installation is not None and self.installation.is_overtaken(self._revisions) and not self.busy

    @cached_property
    def status(self) -> str:
        if self.operation and self.busy and self.operation.kind == UNINSTALL_KIND:
            return "uninstalling"
        if self.operation and self.busy and self.operation.kind == APPLY_KIND:
            memo: FirstInstallMemo = self.operation.memo
            return "installing" if memo.get("first", self.installation is None) else "upgrading"
        if not self.freshness.current:
            return "unknown"
        if self.components:
            return "degraded" if self._health_findings else "running"
        return "failed" if self.installation or self.revision or self._install_just_failed else "not_installed"

    @property
    def _install_just_failed(self) -> bool:
        """A failed first install is undone and leaves nothing to mend, so it is shown only for a while."""
        last = self.operation
        if last is None or last.kind != APPLY_KIND or last.state != State.FAILED or last.finished_at is None:
            return False
        return timezone.now() - last.finished_at < _FAILURE_SHOWN

    @property
    def version(self) -> str | None:
        if self.installation and not self.changed_by_hand:
            return self.installation.version
        charts = (row.labels.get(CHART_LABEL, "").removeprefix(f"{self.addon.chart}-") for row in self.components)
        tags = (image.rpartition("/")[2].partition(":")[2] for summary in self.summaries for image in summary.images)
        found = next(filter(None, [*charts, *tags]), None)
        return next((item.number for item in self.addon.versions if f"v{item.number}" == found), found)

    @property
    def default_version(self) -> str:
        if self.installation:
            return self.installation.version
        return default_version(self.addon, self.cluster.version, versions_at_hand(self.addon))

    @property
    def stand_in(self) -> bool:
        return self.installation is not None and self.installation.origin == Origin.STAND_IN

    @property
    def settings(self) -> Settings:
        """The defaults, unless the console looks after it."""
        return self.current.settings if self.current else defaults(self.addon)

    @property
    def findings(self) -> list[Finding]:
        if self.stuck and self.revision:
            return [release_pending(self.revision.status)]
        if self.status == "failed" and (self.installation or self.revision):
            fix = (
                _("Apply its settings again to restore them, or uninstall it.")
                if self.installation
                else _("Adopt it to mend or remove it.")
            )
            return [Finding(code="components-gone", message=_("Its components are not in the cluster."), fix=fix)]
        if self.status == "failed" and self.operation:
            return [Finding(code="install-failed", message=self.operation.message)]
        health = (pod_findings(self.pods) or self._health_findings) if self.status == "degraded" else []
        left_out = [_nodes_left_out(name, pods) for name, pods in self._stranded.items() if self.status == "running"]
        return health + left_out + ([changed_by_hand()] if self.changed_by_hand else [])

    @property
    def unready(self) -> list[MirroredObject]:
        return [row for row in self.components if row.status == "NotReady" and str(row) not in self._stranded]

    @cached_property
    def _stranded(self) -> dict[str, list[MirroredObject]]:
        """The DaemonSets that run wherever they can, with their pods for the other nodes."""
        found: dict[str, list[MirroredObject]] = {}
        for row, summary in zip(self.components, self.summaries, strict=True):
            if row.kind == kinds.DAEMON_SET.name and row.status == "NotReady" and summary.ready:
                pods = [pod for pod in self.pods if selects(summary.selector, pod.labels) and _is_stranded(pod)]
                found |= {str(row): pods} if pods and summary.ready + len(pods) >= summary.wanted else {}
        return found

    @cached_property
    def _health_findings(self) -> list[Finding]:
        expected, unready = set(self.installation.expected if self.installation else []), self.unready
        findings = [
            Finding(
                code="not-ready",
                object=str(row),
                message=_("%(ready)d of %(wanted)d pods are ready.") % summary.as_json(),
            )
            for row, summary in zip(self.components, self.summaries, strict=True)
            if row in unready
        ]
        present = {str(row) for row in self.components if row.status != "Idle" or row.kind == kinds.DAEMON_SET.name}
        for name in sorted(expected - present):
            message, fix = _("It has been deleted or scaled to zero."), _("Restore it from the Drift tab.")
            findings.append(Finding(code="component-gone", object=name, message=message, fix=fix))
        if not findings and all(row.status == "Idle" for row in self.components):
            findings.append(
                Finding(code="nothing-runs", message=_("It is installed, but none of its components runs."))
            )
        return findings

    def get_absolute_url(self) -> str:
        return reverse("addon", args=[self.cluster.name, self.addon.name])
