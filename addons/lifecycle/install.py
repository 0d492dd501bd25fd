"""The steps that install, reconfigure, upgrade or roll back an add-on, and the step that undoes a failure."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import TypedDict

from django.db import transaction
from django.urls import reverse

from addons.catalog import CATALOG
from addons.catalog.definition import Settings
from addons.lifecycle.admission import (
    AdmissionMemo,
    await_admission,
    fail_if_blocking,
    note_earlier_blockages,
    unreached_webhooks,
)
from addons.lifecycle.helm_uninstall import HelmUninstallMemo, uninstall_release
from addons.lifecycle.readiness import HookWatcher, ReadinessMemo, await_ready, poll_controllers, remember_old_pods
from addons.lifecycle.records import record, record_rollback, store
from addons.planning.drift import find_drift
from addons.planning.plan import Planner, explain_helm
from addons.releases import preserved_config
from addons.releases.charts import FoundChart, find_chart
from addons.releases.crds import apply_crds, delete_owned_crds
from addons.releases.desired_state import DesiredState, resolve
from addons.releases.models import Origin
from addons.releases.preserved_config import PreservedConfigMemo
from addons.releases.release import Release, helm_for
from addons.releases.status import APPLY_KIND, AddonState, FirstInstallMemo, components_of
from console.clusters import image_builds
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity, has_error
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy, join
from console.kube import kinds
from console.kube.errors import HelmError
from console.kube.objects import Object, dig, holds, pick
from console.mirror.queries import wait_for_mirror
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import NotYet, Run, StepFailed

OPERATION_LABEL = "raydeck.io/operation"
AFTER_INSTALL: dict[str, Callable[[Run], None]] = {}
"""What another feature does at the end of an add-on's first install, by the add-on's name."""


class ApplyParams(TypedDict):
    addon: str
    version: str
    """Empty for the installed one, or else the default."""
    settings: Settings
    """Only those to change."""


class ApplyMemo(FirstInstallMemo, PreservedConfigMemo, ReadinessMemo, AdmissionMemo, HelmUninstallMemo, total=False):
    origin: str
    stand_in: bool
    crds: list[str]
    new_crds: list[str]
    before: int
    """The release's last revision before Helm ran."""
    last_good: int
    rolled_back: bool


ApplyRun = Run[ApplyParams, ApplyMemo]


def params_of(operation: Operation) -> ApplyParams:
    stored = operation.params.open()
    return ApplyParams(addon=stored["addon"], version=stored["version"], settings=stored["settings"])


def _planner(run: ApplyRun) -> Planner:
    """Plans when the operation runs, so that it builds on changes that were queued before it."""
    state = AddonState(CATALOG[run.params["addon"]], run.cluster)
    return Planner(run.client, run.helm, state, desired_state_of(state, run.params))


def desired_state_of(state: AddonState, params: ApplyParams) -> DesiredState:
    """The state that an operation asks for: its parameters laid over the present settings."""
    return resolve(state.addon, state.current, params["version"] or state.default_version, params["settings"])


def _chart(run: ApplyRun, desired: DesiredState, *, with_crds: bool = True) -> FoundChart:
    """Found again in each step, since another worker may have taken over on a machine that has not fetched it."""
    stand_in = image_builds.request(run.cluster, desired.addon.chart, desired.version).stand_in_chart
    settled = run.memo.get("stand_in", False)
    return find_chart(run.helm, desired.addon, desired.version, stand_in, skip_source=settled, with_crds=with_crds)


def report_findings(run: Run, findings: list[Finding]) -> None:
    """Logs warnings, and fails on errors."""
    texts = {
        severity: [join(f.object, f.message, f.fix) for f in findings if f.severity is severity]
        for severity in Severity
    }
    for warning in texts[Severity.WARNING]:
        run.log(warning)
    if texts[Severity.ERROR]:
        raise StepFailed(join(*texts[Severity.ERROR][:5]))


def _check_cluster(run: ApplyRun) -> None:
    report_findings(run, _planner(run).check_cluster())


def _check_chart_and_apply_crds(run: ApplyRun) -> None:
    planner = _planner(run)
    build = image_builds.request(run.cluster, planner.desired.addon.chart, planner.desired.version)
    if build.state == "failed":
        raise StepFailed(build.message)
    if build.state == "building":
        run.wait(build.message, limit=timedelta(hours=1))
    chart = _chart(run, planner.desired)
    if chart.path == build.stand_in_chart:
        run.log(
            _("The upstream chart could not be had, so the sandbox wrapped the real program in a chart of its own.")
        )
    run.say(_("Using %(file)s from %(source)s.") % {"file": chart.path.name, "source": chart.origin.label})
    rendered = planner.check_chart(chart)
    report_findings(run, rendered.findings)
    pairs = planner.crds_to_apply(rendered)
    crds = [crd for crd, _live in pairs]
    new = [*run.memo.get("new_crds", []), *(crd["metadata"]["name"] for crd, live in pairs if live is None)]
    names = [crd["metadata"]["name"] for crd in crds]
    run.remember(
        {"origin": chart.origin, "stand_in": chart.path == build.stand_in_chart, "crds": names, "new_crds": new}
    )
    # First, since the new program may need their new fields from its first second.
    apply_crds(run.client, pairs)
    run.log(_("CRDs applied: %(count)d.") % {"count": len(crds)})
    if kept := len(rendered.crds) - len(crds):
        run.log(_("CRDs kept, since the cluster's are newer: %(count)d.") % {"count": kept})


def _run_helm(run: ApplyRun) -> None:
    planner = _planner(run)
    release, namespace = planner.release, planner.desired.namespace
    if not all(_await_established(run, name) for name in run.memo["crds"]):
        run.wait(_("Waiting for the cluster to accept the CRDs."), limit=timedelta(minutes=1))
    if "before" not in run.memo:
        preserved_config.save(run, release.addon, namespace)
        _remember_starting_point(run, planner)
    for revision in release.unlock(after=run.memo["before"]):
        run.log(_("Closed revision %(number)d, which was left unfinished.") % {"number": revision.number})
    mark = {OPERATION_LABEL: str(run.operation.pk)}
    if not any(item.status == "deployed" and mark.items() <= item.labels.items() for item in release.history()):
        release.detach(namespace)
        _copy_pull_secrets(release, planner.desired)
        rendering = planner.rendering(_chart(run, planner.desired, with_crds=False))
        _create_before_hooks(release, rendering.amendments.get("objects", []))
        _label_namespace(release, namespace)
        hooks = HookWatcher(run, release.namespace)
        try:
            if not run.memo["first"]:
                release.overwrite_conflicts(release.as_stored(run.helm.render(rendering, planner.kubernetes)))
            replace(run.helm, tick=hooks).release(rendering, mark)
        except HelmError as error:
            raise StepFailed(join(explain_helm(error), hooks.cause)) from error
    _label_namespace(release, namespace)
    release.hold_user_data(namespace)
    preserved_config.restore(run, release.addon, namespace)


def _await_established(run: Run, name: str) -> bool:
    """A CRD can be a megabyte, and the API server is busy with it. So it is read again only once it has changed."""
    crd = run.client.find(kinds.CRD, "", name) or {}

    def is_established() -> bool:
        nonlocal crd
        brief = next(run.client.list(kinds.CRD, name=name, metadata_only=True), {})
        if dig(brief, "metadata", "resourceVersion") != dig(crd, "metadata", "resourceVersion"):
            crd = run.client.find(kinds.CRD, "", name) or {}
        return holds(crd, "Established")

    return holds(crd, "Established") or run.poll(is_established, seconds=10)


def _remember_starting_point(run: ApplyRun, planner: Planner) -> None:
    release = planner.release
    point: ApplyMemo = {
        "first": planner.installation is None,
        "before": max((revision.number for revision in release.history()), default=0),
        "last_good": release.last_good(),
        "blocked_before": note_earlier_blockages(run, release),
    }
    remember_old_pods(run, release)
    with transaction.atomic():
        run.remember(point)
        # Recorded before Helm runs, so that whatever it leaves behind is known to be the console's.
        if planner.installation is None:
            store(run, release, planner.desired, Origin(run.memo["origin"]), [])


def _copy_pull_secrets(release: Release, desired: DesiredState) -> None:
    """A chart that makes its own namespace leaves no time to put pull secrets there, so they are copied in."""
    client, source = release.client, desired.addon.release_namespace
    if source in {"", desired.namespace}:
        return
    for secret in filter(None, (client.find(kinds.SECRET, source, name) for name in desired.settings["pull_secrets"])):
        if client.find(kinds.NAMESPACE, "", desired.namespace) is None:
            namespace = {"apiVersion": "v1", "kind": kinds.NAMESPACE.name, "metadata": {"name": desired.namespace}}
            client.create(kinds.NAMESPACE, release.with_helm_metadata(namespace))
        metadata = {"name": secret["metadata"]["name"], "namespace": desired.namespace}
        client.apply(kinds.SECRET, {**pick(secret, "apiVersion", "kind", "type", "data"), "metadata": metadata})


def _create_before_hooks(release: Release, objects: list[Object]) -> None:
    """Helm runs a hook before it makes any of the release's objects. It takes these over when it comes to them."""
    client = release.client
    for obj in objects:
        if client.find(kinds.NAMESPACE, "", namespace := obj["metadata"]["namespace"]) is None:
            client.create(kinds.NAMESPACE, {"metadata": {"name": namespace}})
        if (kind := client.kind_of(obj)) and not release.live(obj):
            client.create(kind, release.with_helm_metadata(obj))


def _label_namespace(release: Release, namespace: str) -> None:
    if (labels := dict(release.addon.namespace_labels)) and release.client.find(kinds.NAMESPACE, "", namespace):
        release.client.patch(kinds.NAMESPACE, "", namespace, {"metadata": {"labels": labels}})


def _await_ready(run: ApplyRun) -> None:
    planner = _planner(run)
    release, desired = planner.release, planner.desired
    controllers = poll_controllers(run, release)
    try:
        left_out = await_ready(run, release, controllers)
    except NotYet:
        fail_if_blocking(run, release)
        raise
    as_before, unreached = await_admission(run, release), unreached_webhooks(run, release)
    for line in [*left_out, *as_before]:
        run.log(line)
    record(run, release, desired, Origin(run.memo["origin"]), controllers)
    done = _("%(addon)s %(version)s is installed.") if run.memo["first"] else _("%(addon)s %(version)s is ready again.")
    run.say(join(done % {"addon": desired.addon.title, "version": desired.version}, *unreached))
    wait_for_mirror(lambda: _is_shown_ready(run, release, len(controllers)))
    if run.memo["first"] and (after_install := AFTER_INSTALL.get(desired.addon.name)):
        after_install(run)


def _undo(run: ApplyRun) -> None:
    """CRDs stay as they are now, except those of the chart's templates that a first install brought."""
    state = AddonState(CATALOG[run.params["addon"]], run.cluster)
    if "before" not in run.memo or state.installation is None:
        return
    release = Release.of(run.client, run.helm, state.addon, state.installation)
    release.unlock(after=run.memo["before"])
    release.remove_failed_hooks()
    if run.memo["first"]:
        uninstall_release(run, release)
        delete_owned_crds(release, only=run.memo["new_crds"])
        wait_for_mirror(
            lambda: not AddonState(state.addon, run.cluster).revision and not components_of(state.addon, run.cluster)
        )
        with transaction.atomic():
            run.log(_("Removed what had been installed."))
            state.installation.delete()
    elif run.memo["last_good"] and release.history()[-1].number > run.memo["before"]:
        if "rolled_back" not in run.memo:
            failed_pods = [pod["metadata"]["uid"] for pod in release.pods(release.controllers())]
            release.roll_back(run.memo["last_good"])
            record_rollback(run, release, run.memo["last_good"])
            run.remember({"rolled_back": True, "old_pods": failed_pods})
        preserved_config.restore(run, release.addon, state.installation.namespace)
        await_ready(run, release, release.controllers())
        run.log(_("Went back to the last good settings."))
        wait_for_mirror(lambda: _is_shown_ready(run, release))


def _is_shown_ready(run: Run, release: Release, components: int = 0) -> bool:
    state = AddonState(release.addon, run.cluster)
    return len(state.components) >= components and not state.unready


def _release_has_changed(cluster: Cluster, params: ApplyParams) -> bool:
    """Whether Helm or kubectl has changed it. A retry would overwrite manual edits without showing a plan."""
    state = AddonState(CATALOG[params["addon"]], cluster)
    with client_for(cluster) as client:
        planner = Planner(client, helm_for(client), state, desired_state_of(state, params))
        if has_error(planner.check_cluster()):
            return True
        return state.installation is not None and (not planner.release.history() or bool(find_drift(planner.release)))


def _plan_url(operation: Operation) -> str:
    page = reverse("addon-configure", args=[operation.cluster_name, params_of(operation)["addon"]])
    return f"{page}?operation={operation.pk}&review=1"


APPLY = Procedure[ApplyParams, ApplyMemo](
    APPLY_KIND,
    steps=(
        Step("check", gettext_lazy("Check the cluster"), _check_cluster),
        Step("chart", gettext_lazy("Check the chart and apply its CRDs"), _check_chart_and_apply_crds),
        Step("release", gettext_lazy("Run Helm"), _run_helm),
        Step("ready", gettext_lazy("Wait until it is ready"), _await_ready),
    ),
    undo=Step("undo", gettext_lazy("Undo the change"), _undo),
    target_has_changed=_release_has_changed,
    plan_url=_plan_url,
    runs_helm=True,
)
