"""Kubernetes' own Pod Security, in every namespace that has a developer.

Checking manifests is not enough: Ray's autoscaler may patch pods, and a job's code can use its token.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TypedDict

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from console.accounts import reserved_namespaces
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster, Waiver
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.database.locks import atomic_with_lock
from console.kube import kinds
from console.kube.objects import dig
from console.mirror.models import MirroredObject
from console.mirror.queries import find_namespace, rows, wait_for_mirror
from console.operations.actions import start
from console.operations.models import Operation, State
from console.operations.procedures import Procedure, Step
from console.operations.run import Run

LABEL = "pod-security.kubernetes.io/enforce"
MANAGED_ANNOTATION = "raydeck.io/pod-security"
"""Holds the level that the console set, to tell its label from someone else's."""
STRICT_ENOUGH = ("baseline", "restricted")
RETRY_AFTER = timedelta(minutes=10)


class PodSecurityParams(TypedDict):
    name: str


@dataclass(frozen=True)
class PodSecurity:
    """Whether Pod Security is enforced in one namespace."""

    namespace: str
    state: str
    """enforced, waived, pending, failed, or not_needed where no developer works."""
    level: str
    """What its label enforces now. Empty if it has none."""
    has_developers: bool
    waiver_reason: str
    waived_by: str
    problem: str


def statuses_of(cluster: Cluster, namespaces: Iterable[MirroredObject]) -> list[PodSecurity]:
    with_developers = _developer_namespaces(cluster)
    waivers = {waiver.namespace: waiver for waiver in cluster.waivers.all()}
    statuses = []
    for row in namespaces:
        waiver, needed = waivers.get(row.name), row.name in with_developers
        lacking = needed and not waiver and not _is_strict(row.labels)
        problem = _problem(cluster, row.name) if lacking else ""
        state = (
            "failed" if problem else "pending" if lacking else "enforced" if _is_strict(row.labels) else "not_needed"
        )
        reason, waived_by = (waiver.reason, waiver.waived_by) if waiver else ("", "")
        level = row.labels.get(LABEL, "")
        statuses.append(PodSecurity(row.name, "waived" if waiver else state, level, needed, reason, waived_by, problem))
    return statuses


def status_of(access: Access, cluster: Cluster, namespace: str) -> PodSecurity:
    return statuses_of(cluster, [find_namespace(access, cluster, namespace)])[0]


def waive(access: Access, cluster: Cluster, namespace: str, reason: str) -> Operation:
    access.require(Role.OPERATOR, cluster)
    before = {"reason": status_of(access, cluster, namespace).waiver_reason}
    with transaction.atomic():
        fields = {"reason": reason, "waived_by": access.name}
        Waiver.objects.update_or_create(cluster=cluster, namespace=namespace, defaults=fields)
        _audit(access, "pod-security.waive", cluster, namespace, before, {"reason": reason})
        return _start(access, cluster, namespace, _("Waive Pod Security in %(name)s"))


def end_waiver(access: Access, cluster: Cluster, namespace: str) -> Operation:
    """With no waiver, it only tries again to turn Pod Security on."""
    access.require(Role.OPERATOR, cluster)
    with transaction.atomic():
        if (waiver := cluster.waivers.filter(namespace=namespace).first()) is None:
            status_of(access, cluster, namespace)
        else:
            _audit(access, "pod-security.end-waiver", cluster, namespace, {"reason": waiver.reason}, None)
            waiver.delete()
        return _start(access, cluster, namespace, _("Turn on Pod Security in %(name)s"))


def secure_soon(access: Access, cluster: Cluster, namespace: str) -> None:
    """Starts an operation, unless the namespace needs none or one has just been tried."""
    with atomic_with_lock(f"pod-security/{cluster.pk}/{namespace}"):
        if not (_is_unenforced(cluster, namespace) and _is_required(cluster, namespace)):
            return
        last = _attempts(cluster, namespace).first()
        # After a success, the mirror may still be behind.
        pause = timedelta(seconds=20) if last and last.state == State.SUCCEEDED else RETRY_AFTER
        if last is None or (last.finished_at and last.finished_at < timezone.now() - pause):
            _start(access, cluster, namespace, _("Turn on Pod Security in %(name)s"))


def secure_all() -> None:
    """Runs periodically, to catch a label that was removed and a namespace that was made after its grant."""
    for cluster in Cluster.objects.filter(grants__role=Role.DEVELOPER).distinct():
        present = (
            rows(cluster, kinds.NAMESPACE.name).filter(name__in=_developer_namespaces(cluster))
            if cluster.status == "connected"
            else []
        )
        for status in statuses_of(cluster, present):
            if status.state in {"pending", "failed"}:
                secure_soon(Access.system("pod security"), cluster, status.namespace)


def ensure(run: Run, namespace: str) -> None:
    """Turns Pod Security on if it is required. For a step that is about to make pods, so it asks the cluster itself."""
    live = run.client.find(kinds.NAMESPACE, "", namespace) if _is_required(run.cluster, namespace) else None
    if live and not _is_strict(dig(live, "metadata", "labels", default={})):
        metadata = {"labels": {LABEL: "baseline"}, "annotations": {MANAGED_ANNOTATION: "baseline"}}
        run.client.patch(kinds.NAMESPACE, "", namespace, {"metadata": metadata})
        run.log(_("%(name)s now enforces Pod Security's baseline level, as it has developers.") % {"name": namespace})


def lacks_pod_security(cluster: Cluster, namespace: str) -> str | None:
    if _problem(cluster, namespace) and _is_unenforced(cluster, namespace) and _is_required(cluster, namespace):
        return _("Pod Security could not be turned on in %(name)s, and has not been waived.") % {"name": namespace}
    return None


def _is_strict(labels: Mapping[str, str]) -> bool:
    return labels.get(LABEL) in STRICT_ENOUGH


def _developer_namespaces(cluster: Cluster) -> set[str]:
    return set(cluster.grants.filter(role=Role.DEVELOPER).values_list("namespace", flat=True))


def _is_required(cluster: Cluster, namespace: str) -> bool:
    """Not where an add-on is installed: its pods may need more, and developers can only look there."""
    waived = cluster.waivers.filter(namespace=namespace)
    return (
        namespace in _developer_namespaces(cluster)
        and not waived.exists()
        and not reserved_namespaces.why_reserved(cluster, namespace)
    )


def _is_unenforced(cluster: Cluster, namespace: str) -> bool:
    return any(not _is_strict(row.labels) for row in rows(cluster, kinds.NAMESPACE.name).filter(name=namespace))


def _target(namespace: str) -> str:
    return f"{kinds.NAMESPACE.name}/{namespace}"


def _attempts(cluster: Cluster, namespace: str) -> QuerySet[Operation]:
    attempts = Operation.objects.filter(cluster=cluster, target=_target(namespace), kind=RECONCILE_POD_SECURITY.kind)
    return attempts.only("state", "message", "finished_at")


def _problem(cluster: Cluster, namespace: str) -> str:
    last = _attempts(cluster, namespace).exclude(finished_at=None).first()
    return last.message or last.state if last and last.state != State.SUCCEEDED else ""


def _audit(access: Access, action: str, cluster: Cluster, namespace: str, before: object, after: object) -> None:
    access.audit(action, _target(namespace), cluster=cluster, namespace=namespace, before=before, after=after)


def _start(access: Access, cluster: Cluster, namespace: str, title: str) -> Operation:
    return start(
        access,
        RECONCILE_POD_SECURITY,
        cluster,
        role=Role.OPERATOR,
        target=_target(namespace),
        title=title % {"name": namespace},
        params=PodSecurityParams(name=namespace),
        link=reverse("namespaces", args=[cluster.name]),
    )


def _reconcile(run: Run[PodSecurityParams]) -> None:
    """It follows the grants and the waiver as they are when it runs, so an old one that is tried again does no harm."""
    name = run.params["name"]
    live = run.client.find(kinds.NAMESPACE, "", name)
    our_level = dig(live, "metadata", "annotations", MANAGED_ANNOTATION)
    if run.cluster.waivers.filter(namespace=name).exists() and our_level:
        # A level that someone else has set since is theirs to remove.
        labels = {LABEL: None} if dig(live, "metadata", "labels", LABEL) == our_level else {}
        metadata = {"labels": labels, "annotations": {MANAGED_ANNOTATION: None}}
        run.client.patch(kinds.NAMESPACE, "", name, {"metadata": metadata})
    ensure(run, name)
    level = dig(run.client.find(kinds.NAMESPACE, "", name), "metadata", "labels", LABEL)
    wait_for_mirror(
        lambda: all(row.labels.get(LABEL) == level for row in rows(run.cluster, kinds.NAMESPACE.name).filter(name=name))
    )
    message = _("%(name)s enforces the level %(level)s.") if level else _("%(name)s enforces no Pod Security level.")
    run.say(message % {"name": name, "level": level})


RECONCILE_POD_SECURITY = Procedure[PodSecurityParams](
    "namespace.pod-security", steps=(Step("label", gettext_lazy("Label the namespace"), _reconcile),)
)
