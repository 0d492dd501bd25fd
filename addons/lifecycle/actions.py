"""What people can do with an add-on. All of it needs the operator role."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.urls import reverse

from addons.catalog.definition import Settings
from addons.lifecycle.adoption import ADOPT, RECOVER, ReleaseParams
from addons.lifecycle.install import APPLY, ApplyParams, desired_state_of, params_of
from addons.lifecycle.uninstall import REMOVE, Removal, UninstallParams, preview_removal, still_needed
from addons.planning.diffs import setting_changes
from addons.planning.drift import Drift, find_drift
from addons.planning.plan import Plan, Planner, mirrored_facts, plan_without_objects
from addons.releases import settings_checks
from addons.releases.charts import find_chart
from addons.releases.desired_state import DesiredState, resolve
from addons.releases.models import Change
from addons.releases.release import Release, helm_for
from addons.releases.status import AddonState
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters import image_builds
from console.clusters.credentials import client_for
from console.core.findings import Finding, Severity, has_error
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing, Refused, asking_cluster
from console.kube.quantities import version_key
from console.kube.releases import Revision
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Memo, Params, Procedure
from console.web.api.etags import editing, revision_of


def desired_state_for(state: AddonState, version: str, changes: Mapping[str, Any]) -> DesiredState:
    """An empty version keeps the installed one, or takes the default."""
    return resolve(state.addon, state.current, version or state.default_version, changes)


def plan_change(access: Access, state: AddonState, desired: DesiredState) -> Plan:
    access.require(Role.OPERATOR, state.cluster)
    with asking_cluster(), client_for(state.cluster) as client:
        planner = Planner(client, helm_for(client), state, desired)
        if has_error(findings := planner.check_cluster()):
            return plan_without_objects(state, desired, findings)
        build = image_builds.request(state.cluster, state.addon.chart, desired.version)
        if build.state == "failed":
            return plan_without_objects(state, desired, [*findings, Finding(code="no-supply", message=build.message)])
        if build.state == "building":
            reason = _("Its objects cannot be shown until the sandbox has built it. The change would wait for that.")
            return plan_without_objects(state, desired, findings, f"{reason} {build.message}")
        return planner.plan(find_chart(planner.helm, state.addon, desired.version, build.stand_in_chart), findings)


def edit_revision(state: AddonState) -> str:
    """The ETag of an add-on. It changes as soon as a change is queued, so a second editor is refused at once."""
    operations = Operation.objects.filter(cluster=state.cluster, target=state.addon.target, kind=APPLY.kind)
    installed = state.installation
    return revision_of(
        operations.values_list("pk", flat=True).first(), installed and [installed.pk, installed.revision]
    )


def apply_change(
    access: Access, state: AddonState, version: str, changes: Mapping[str, Any], revision: str = ""
) -> Operation:
    """Installs, reconfigures or upgrades. With no changes, it restores what was edited by hand."""
    access.require(Role.OPERATOR, state.cluster)
    _require_ours(state)
    desired, current = desired_state_for(state, version, changes), state.current
    findings = settings_checks.check_settings(
        desired, mirrored_facts(state), installed_version=current.version if current else None
    )
    if has_error(findings):
        raise Refused(findings)
    if current is None:
        title = _("Install %(addon)s %(version)s")
    elif desired.version == current.version:
        title = _("Configure %(addon)s %(version)s")
    elif version_key(desired.version) > version_key(current.version):
        title = _("Upgrade %(addon)s to %(version)s")
    else:
        title = _("Take %(addon)s back to %(version)s")
    changed = setting_changes(current, desired)
    with editing(f"addon/{state.cluster.pk}/{state.addon.target}", revision, lambda: edit_revision(state)):
        return _start(
            access,
            state,
            APPLY,
            title % {"addon": state.addon.title, "version": desired.version},
            ApplyParams(addon=state.addon.name, version=version, settings=dict(changes)),
            secret=bool(changes.get("values")),
            before={change.name: _redacted(change.name, change.before) for change in changed},
            after={change.name: _redacted(change.name, change.after) for change in changed},
        )


def earlier_state(state: AddonState, revision: int) -> DesiredState:
    change = Change.objects.filter(installation=state.installation, revision=revision).first()
    if change is None:
        raise Missing(_("Its history has no revision %(number)d.") % {"number": revision})
    return DesiredState.stored(state.addon, change.version, change.overrides)


def requested_state(state: AddonState, operation_id: UUID) -> DesiredState:
    """The state that a failed or cancelled change asked for, laid over the present settings."""
    changes = Operation.objects.filter(cluster=state.cluster, target=state.addon.target, kind=APPLY.kind)
    if (operation := changes.filter(pk=operation_id, retryable=True).first()) is None:
        raise Missing(_("This request was not kept, so it cannot be tried again. Make the change afresh."))
    return desired_state_of(state, params_of(operation))


def roll_back(access: Access, state: AddonState, revision: int) -> Operation:
    """A change like any other, with its checks and its undo, to the version and settings of that revision."""
    access.require(Role.OPERATOR, state.cluster)
    earlier = earlier_state(state, revision)
    return apply_change(access, state, earlier.version, earlier.settings)


def check_drift(access: Access, state: AddonState) -> list[Drift]:
    with _reading_release(access, state) as release:
        return find_drift(release)


def adopt(access: Access, state: AddonState) -> Operation:
    access.require(Role.OPERATOR, state.cluster)
    _require_ours(state)
    if not state.adoptable or state.revision is None:
        raise Conflict(_("There is no finished Helm release of it here that the console does not already look after."))
    return _start_on_release(access, state, ADOPT, _("Adopt %(addon)s") % {"addon": state.addon.title}, state.revision)


def recover(access: Access, state: AddonState) -> Operation:
    access.require(Role.OPERATOR, state.cluster)
    if not state.stuck or state.revision is None:
        raise Conflict(_("Its release is not stuck."))
    return _start_on_release(
        access, state, RECOVER, _("Recover %(addon)s") % {"addon": state.addon.title}, state.revision
    )


def plan_removal(access: Access, state: AddonState) -> Removal:
    with _reading_release(access, state) as release:
        removal = preview_removal(release)
    held = [workload for workload in removal.workloads if workload.held]
    if held and state.status in {"degraded", "failed"} and not any(item.ready for item in state.summaries):
        message = _("Its operator is not running, and %(name)s cannot be deleted without it.") % {"name": held[0]}
        fix = (
            _("Apply its settings again to bring it back, then uninstall.")
            if state.revision
            else _("Its release has gone too, so clear its leftovers first.")
        )
        removal.findings.append(Finding(code="operator-down", message=message, fix=fix))
    return removal


def uninstall(access: Access, state: AddonState, removal: Removal, deleting: Collection[str]) -> Operation:
    """`deleting` holds the UIDs of the workloads that may go with it. Any other workload prevents it."""
    if kept := [workload for workload in removal.workloads if workload.uid not in deleting]:
        raise Conflict(
            " ".join([still_needed(state.addon, kept), _("Delete them first, or have them deleted with it.")])
        )
    if errors := [finding for finding in removal.findings if finding.severity is Severity.ERROR]:
        raise Conflict(" ".join(f"{finding.message} {finding.fix}" for finding in errors))
    return _start(
        access,
        state,
        REMOVE,
        _("Uninstall %(addon)s") % {"addon": state.addon.title},
        UninstallParams(
            addon=state.addon.name,
            workloads=[workload.uid for workload in removal.workloads],
            companions=[item.uid for item in removal.dependent_objects],
        ),
        link=reverse("addons", args=[state.cluster.name]),
        before={"version": state.version, "workloads": list(map(str, removal.workloads + removal.dependent_objects))},
    )


def without_secrets(settings: Settings) -> Settings:
    return {name: _redacted(name, value) for name, value in settings.items()}


def _redacted(name: str, value: Any) -> Any:
    """Raw values may hold secrets anywhere, so only their top-level keys are given."""
    return dict.fromkeys(value, "***") if name == "values" else value


def _require_ours(state: AddonState) -> None:
    if state.vendor:
        message = _("%(vendor)s looks after %(addon)s on this cluster, so change it in %(vendor)s's console.")
        raise Conflict(message % {"vendor": state.vendor, "addon": state.addon.title})


@contextmanager
def _reading_release(access: Access, state: AddonState) -> Iterator[Release]:
    access.require(Role.OPERATOR, state.cluster)
    _require_ours(state)
    if state.installation is None:
        message = (
            _("%(addon)s was installed by other means: adopt it first.")
            if state.foreign
            else _("%(addon)s is not installed.")
        )
        raise Conflict(message % {"addon": state.addon.title})
    with asking_cluster(), client_for(state.cluster) as client:
        yield Release.of(client, helm_for(client), state.addon, state.installation)


def _start_on_release(
    access: Access, state: AddonState, procedure: Procedure[ReleaseParams, Memo], title: str, revision: Revision
) -> Operation:
    params = ReleaseParams(addon=state.addon.name, release=revision.release, namespace=revision.namespace)
    return _start(
        access, state, procedure, title, params, after={"release": revision.release, "namespace": revision.namespace}
    )


def _start(
    access: Access, state: AddonState, procedure: Procedure[Params, Memo], title: str, params: Params, **more: Any
) -> Operation:
    more.setdefault("link", state.get_absolute_url())
    return start(
        access,
        procedure,
        state.cluster,
        role=Role.OPERATOR,
        target=state.addon.target,
        title=title,
        params=params,
        **more,
    )
