"""Removing an add-on in the safe order: what depends on it goes first, while it can still clean up."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from typing import NotRequired, TypedDict

from django.db import transaction

from addons.catalog import CATALOG
from addons.catalog.definition import Addon, WindDownMemo
from addons.lifecycle.helm_uninstall import GONE_WITHIN, HelmUninstallMemo, uninstall_release
from addons.lifecycle.install import report_findings
from addons.releases.crds import delete_owned_crds, owned_crds
from addons.releases.release import Release, clean_node, installation_of, node_traces, title_of
from addons.releases.status import UNINSTALL_KIND, AddonState
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy, join, ngettext
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, controller_uid, pick
from console.mirror.queries import wait_for_mirror
from console.operations.procedures import Procedure, Step
from console.operations.run import Empty, Run, StepFailed

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Workload:
    kind: kinds.Kind
    namespace: str
    name: str
    uid: str
    owned: bool
    held: bool
    """Whether it has a finalizer, which only its operator takes off."""

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"


class HookMemo(TypedDict, total=False):
    """The keys of an uninstall's memo that `UninstallHooks.before_deleting` may use."""

    log_wait_began: str


class UninstallParams(TypedDict):
    addon: str
    workloads: list[str]
    """The UIDs of those that the user agreed to delete. `companions` has those of their ConfigMaps and Services."""
    companions: NotRequired[list[str]]


class UninstallMemo(HookMemo, WindDownMemo, HelmUninstallMemo, total=False):
    companions: list[Object]
    """Each is a `Workload`, as `asdict` gives it."""
    user_data: dict[str, dict[str, str]]
    slow: list[Object]
    """The release's objects that outlast Helm's run."""


UninstallRun = Run[UninstallParams, UninstallMemo]


@dataclass(frozen=True)
class UninstallHooks:
    """What the feature that runs an add-on's workloads does when an uninstall deletes them."""

    before_deleting: Callable[[Run[Empty, HookMemo], Collection[str]], None] = lambda run, uids: None
    dependent_objects: Callable[[Client, list[Workload]], list[Workload]] = lambda client, workloads: []
    """The ConfigMaps and Services that only those workloads need."""


UNINSTALL_HOOKS: dict[str, UninstallHooks] = {}
"""By the add-on's name."""


@dataclass(frozen=True)
class Removal:
    """The preview of an uninstall: what would be deleted, and what depends on the add-on."""

    workloads: list[Workload]
    dependent_objects: list[Workload]
    findings: list[Finding]
    objects: list[str]
    custom_objects: dict[str, int]
    """For each of the release's CRDs that has objects, how many go with it."""


def workloads_of(client: Client, addon: Addon) -> list[Workload]:
    return [
        Workload(
            kind,
            owned=bool(controller_uid(item)),
            held=bool(item["metadata"].get("finalizers")),
            **pick(item["metadata"], "namespace", "name", "uid"),
        )
        for kind in addon.workload_kinds
        for item in client.list(kind, metadata_only=True)
    ]


def preview_removal(release: Release) -> Removal:
    client = release.client
    crds = list(filter(None, (client.find(kinds.CRD, "", meta["name"]) for meta in owned_crds(release))))
    counts = {
        crd["metadata"]["name"]: sum(1 for _item in client.list(kinds.kind_defined_by(crd), metadata_only=True))
        for crd in crds
    }
    workloads = [workload for workload in workloads_of(client, release.addon) if not workload.owned]
    return Removal(
        workloads,
        UNINSTALL_HOOKS.get(release.addon.name, UninstallHooks()).dependent_objects(client, workloads),
        release.addon.dependents(client),
        sorted(map(title_of, [*release.objects, *crds])),
        {name: count for name, count in counts.items() if count},
    )


def still_needed(addon: Addon, workloads: list[Workload]) -> str:
    message = ngettext(
        "%(count)d object still needs %(addon)s: %(names)s.",
        "%(count)d objects still need %(addon)s: %(names)s.",
        len(workloads),
    )
    shown = ", ".join(map(str, workloads[:_NAMES_SHOWN])) + (", …" if workloads[_NAMES_SHOWN:] else "")
    return message % {"count": len(workloads), "addon": addon.title, "names": shown}


def _clear_dependents(run: UninstallRun) -> None:
    """Deletes only what the user agreed to; a workload that has appeared since stops the uninstall."""
    addon, agreed = CATALOG[run.params["addon"]], set(run.params["workloads"])
    report_findings(run, addon.dependents(run.client))
    present = workloads_of(run.client, addon)
    if unexpected := [workload for workload in present if not workload.owned and workload.uid not in agreed]:
        raise StepFailed(still_needed(addon, unexpected))
    if "companions" not in run.memo:
        cleanup = UNINSTALL_HOOKS.get(addon.name, UninstallHooks())
        cleanup.before_deleting(run, [workload.uid for workload in present])
        # Judged again, and now: once the workloads have gone, nothing tells whose these were.
        shown = [
            item
            for item in cleanup.dependent_objects(run.client, present)
            if item.uid in run.params.get("companions", [])
        ]
        run.remember({"companions": list(map(asdict, shown))})
    # A job first, and only then the cluster that it runs on, so that the operator can still stop it.
    for workload in present:
        if workload.kind == present[0].kind and (workload.uid in agreed or workload.owned):
            run.client.delete(workload.kind, workload.namespace, workload.name, uid=workload.uid)
    if present:
        failure = join(
            still_needed(addon, present), _("If its operator is not running, apply its settings again first.")
        )
        run.wait(still_needed(addon, present), limit=GONE_WITHIN, failure=failure)
    for saved in run.memo["companions"]:
        item = replace(Workload(**saved), kind=kinds.Kind(**saved["kind"]))
        if run.client.delete(item.kind, item.namespace, item.name, uid=item.uid):
            run.log(_("%(name)s: deleted.") % {"name": item})


def _release(run: UninstallRun) -> tuple[Release, str] | None:
    addon = CATALOG[run.params["addon"]]
    installation = installation_of(addon, run.cluster)
    return (Release.of(run.client, run.helm, addon, installation), installation.namespace) if installation else None


def _wind_down(run: UninstallRun) -> None:
    if found := _release(run):
        release, namespace = found
        if "user_data" not in run.memo:
            run.remember({"user_data": release.user_data(namespace)})
            for name, data in run.memo["user_data"].items():
                for key, text in data.items():
                    run.log(_("For the record, %(key)s was: %(text)s") % {"key": f"{name}/{key}", "text": text})
        release.addon.wind_down(run, namespace)


def _remove_release(run: UninstallRun) -> None:
    if found := _release(run):
        release = found[0]
        if "slow" not in run.memo:
            # These linger after Helm is done, and would be in the way of a new install.
            slow = {kinds.NAMESPACE.name, kinds.DEPLOYMENT.name, kinds.DAEMON_SET.name}
            named = (obj for obj in release.objects if obj["kind"] in slow)
            run.remember({"slow": [{key: obj[key] for key in ("apiVersion", "kind", "metadata")} for obj in named]})
        uninstall_release(run, release)
        # What has come since the first step can no longer stop the uninstall, but must not go unsaid.
        for finding in release.addon.dependents(run.client):
            if finding.severity is Severity.ERROR:
                run.log(join(_("During the uninstall:"), finding.object, finding.message))


def _await_gone(run: UninstallRun) -> None:
    addon = CATALOG[run.params["addon"]]
    if found := _release(run):
        lingering = [title_of(obj) for obj in run.memo["slow"] if found[0].live(obj)]
        if left := lingering + delete_owned_crds(found[0]):
            run.wait(_("Waiting until gone: %(names)s.") % {"names": ", ".join(left[:_NAMES_SHOWN])}, limit=GONE_WITHIN)
        for node in run.client.list(kinds.NODE):
            if traces := node_traces(addon, node):
                clean_node(run.client, traces)
                run.log(_("Cleaned the node %(name)s.") % {"name": traces.node})
    wait_for_mirror(lambda: not (state := AddonState(addon, run.cluster)).components and not state.revision)
    with transaction.atomic():
        run.say(_("%(addon)s is uninstalled.") % {"addon": addon.title})
        if installation := installation_of(addon, run.cluster):
            installation.delete()


def _restore(run: UninstallRun) -> None:
    if (found := _release(run)) and "user_data" in run.memo and "slow" not in run.memo:
        found[0].hold_user_data(found[1], run.memo["user_data"])


REMOVE = Procedure[UninstallParams, UninstallMemo](
    UNINSTALL_KIND,
    steps=(
        Step("dependents", gettext_lazy("See that nothing needs it any more"), _clear_dependents),
        Step("wind-down", gettext_lazy("Let it finish its work"), _wind_down),
        Step("release", gettext_lazy("Run Helm"), _remove_release),
        Step("gone", gettext_lazy("Wait until it is gone"), _await_gone),
    ),
    undo=Step("undo", gettext_lazy("Put its policy back, if it is still installed"), _restore),
    runs_helm=True,
)
