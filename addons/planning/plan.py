"""The plan of a change: it reads the cluster and renders the chart, and changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from django.utils.functional import cached_property

from addons.planning import diffs
from addons.planning.capacity import capacity_for, check_capacity
from addons.planning.drift import Drift, find_drift
from addons.planning.object_checks import check_objects, check_permissions, check_pull_secrets
from addons.releases import settings_checks
from addons.releases.charts import FoundChart
from addons.releases.crds import crds_to_apply
from addons.releases.desired_state import DesiredState
from addons.releases.models import Installation
from addons.releases.release import Release, live_components, title_of
from addons.releases.status import AddonState
from console.accounts.roles import Role
from console.cluster_management.members import missing_namespaces, no_such_namespace
from console.core.findings import Finding, Severity, has_error
from console.core.messages import gettext as _
from console.core.messages import join
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import HelmError
from console.kube.helm import Helm, Rendering
from console.kube.objects import Object
from console.kube.quantities import version_key
from console.mirror.queries import rows


@dataclass(frozen=True)
class Plan:
    version: str
    findings: list[Finding]
    settings: list[diffs.SettingChange]
    objects: list[diffs.ObjectChange] = field(default_factory=list)
    lost_edits: list[Drift] = field(default_factory=list)
    chart: str = ""
    """Where the chart came from. Empty if it was not rendered, and the findings then say why."""

    @property
    def blocked(self) -> bool:
        return has_error(self.findings)

    @property
    def restarts(self) -> list[str]:
        restored = [drift.object for drift in self.lost_edits if drift.restarts]
        return sorted({change.object for change in self.objects if change.restarts}.union(restored))


@dataclass(frozen=True)
class Rendered:
    findings: list[Finding]
    objects: list[Object]
    crds: list[Object]


def mirrored_facts(state: AddonState) -> settings_checks.Facts:
    """Quick enough for validating a form. The operation checks again against the live cluster."""
    cluster = state.cluster
    return settings_checks.Facts(
        kubernetes=cluster.version,
        crds=set(rows(cluster, kinds.CRD.name).values_list("name", flat=True)),
        pods=rows(cluster, kinds.POD.name).count(),
        developer_namespaces=set(cluster.grants.filter(role=Role.DEVELOPER).values_list("namespace", flat=True)),
        other_installs=[f"{row.namespace}/{row.name}" for row in state.components] if state.foreign else [],
    )


def explain_helm(error: HelmError) -> str:
    """Helm's words, and for two well-known failures what they mean."""
    text = _("Helm failed: %(cause)s.") % {"cause": str(error).rstrip(".")}
    if "no matches for kind" in text and "monitoring.coreos.com" in text:
        return join(
            text, _("The Prometheus Operator is not installed: install it, or switch the Prometheus option off.")
        )
    if 'function "lookup" not defined' in text:
        return join(text, _("This Helm is too old for the chart: the console needs Helm 4."))
    return text


@dataclass(frozen=True)
class Planner:
    """Checks one change against the live cluster, and works out its plan."""

    client: Client
    helm: Helm
    state: AddonState
    desired: DesiredState

    @property
    def installation(self) -> Installation | None:
        return self.state.installation

    @cached_property
    def release(self) -> Release:
        addon = self.desired.addon
        if self.installation:
            return Release.of(self.client, self.helm, addon, self.installation)
        return Release(self.client, self.helm, addon, addon.chart, addon.release_namespace or self.desired.namespace)

    @cached_property
    def kubernetes(self) -> str:
        return self.client.version()

    def rendering(self, chart: FoundChart) -> Rendering:
        addon, release, values = self.desired.addon, self.release, self.desired.values(self.kubernetes)
        amendments = addon.amendments(self.desired.settings)
        return Rendering(release.name, release.namespace, chart.path, values, list(addon.user_data), amendments)

    def crds_to_apply(self, rendered: Rendered) -> list[tuple[Object, Object | None]]:
        installed = self.installation.version if self.installation else None
        return crds_to_apply(self.release, rendered.crds, self.desired.version, installed)

    def check_cluster(self) -> list[Finding]:
        """The checks that need no chart."""
        ours = self.release.owns if self.installation else lambda obj: False
        others = [item["metadata"] for item in live_components(self.client, self.desired.addon) if not ours(item)]
        mirrored = mirrored_facts(self.state)
        facts = settings_checks.Facts(
            kubernetes=self.kubernetes,
            crds={crd["metadata"]["name"] for crd in self.client.list(kinds.CRD, metadata_only=True)},
            pods=mirrored.pods,
            developer_namespaces=mirrored.developer_namespaces,
            other_installs=[f"{meta['namespace']}/{meta['name']}" for meta in others],
        )
        installed = self.installation.version if self.installation else None
        findings = [
            *self._check_helm(),
            *settings_checks.check_settings(self.desired, facts, installed_version=installed),
        ]
        for setting in self.desired.addon.namespace_lists:
            missing = missing_namespaces(self.state.cluster, self.desired.settings[setting])
            findings += [no_such_namespace(name, setting, Severity.WARNING) for name in missing]
        if self.state.current:
            findings += self.desired.addon.guard(self.client, self.state.current.settings, self.desired.settings)
        # Hints belong beside the form's fields, not in a plan.
        return [finding for finding in findings if finding.severity is not Severity.INFO]

    def check_chart(self, chart: FoundChart) -> Rendered:
        release, findings = (
            self.release,
            list(settings_checks.check_raw_values(self.desired, chart.content, self.kubernetes)),
        )
        try:
            everything = self.helm.render(self.rendering(chart), self.kubernetes)
        except HelmError as error:
            where = "values" if self.desired.settings["values"] else ""
            return Rendered(
                [*findings, Finding(code="render-failed", field=where, message=explain_helm(error))], [], []
            )
        objects = release.as_stored(everything)
        templated = release.with_namespaces([obj for obj in everything if obj["kind"] == kinds.CRD.name])
        crds = [*chart.content.crds, *map(release.with_helm_metadata, templated)]
        findings += settings_checks.check_resources(objects)
        if not has_error(findings):
            findings += check_capacity(objects, capacity_for(self.state))
            findings += list(check_permissions(self.client, objects + crds)) or [
                *check_objects(release, release.objects if self.installation else [], objects + templated),
                *check_pull_secrets(release, self.desired),
            ]
        return Rendered(findings, objects, crds)

    def plan(self, chart: FoundChart, findings: list[Finding]) -> Plan:
        settings, rendered = diffs.setting_changes(self.state.current, self.desired), self.check_chart(chart)
        findings = findings + rendered.findings
        if not rendered.objects:
            return Plan(self.desired.version, findings, settings)
        changes = diffs.object_changes(self.release.objects if self.installation else [], rendered.objects)
        changes += [
            diffs.ObjectChange("change" if live else "create", title_of(crd), [])
            for crd, live in self.crds_to_apply(rendered)
            if live is None or live["spec"]["versions"] != crd["spec"]["versions"]
        ]
        drift = find_drift(self.release) if self.installation else []
        return Plan(self.desired.version, findings, settings, changes, drift, str(chart.origin.label))

    def _check_helm(self) -> Iterator[Finding]:
        if version_key(version := self.helm.version()) < version_key("4"):
            message = _("Helm is at %(version)s, and the console needs Helm 4.") % {"version": version}
            yield Finding(code="helm-too-old", message=message, fix=_("Unset RAYDECK_HELM, or point it at Helm 4."))
        history = [revision for revision in self.release.history() if revision.status != "uninstalled"]
        if history and history[-1].pending:
            yield settings_checks.release_pending(history[-1].status)
        elif self.installation and self.installation.is_overtaken(history):
            yield settings_checks.changed_by_hand()
        elif history and not self.installation:
            message = _("There is already a Helm release called %(name)s in %(namespace)s.") % vars(self.release)
            yield Finding(code="installed-elsewhere", message=message, fix=_("Adopt it, or remove it first."))


def plan_without_objects(state: AddonState, desired: DesiredState, findings: list[Finding], reason: str = "") -> Plan:
    """A plan without its objects, for when the chart is not at hand or there is no point in rendering it."""
    note = [Finding(code="no-preview", severity=Severity.INFO, message=reason)] if reason else []
    return Plan(desired.version, findings + note, diffs.setting_changes(state.current, desired))
