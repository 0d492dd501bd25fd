"""When a failed or cancelled operation may run again as it was: only while nothing else has changed its target."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q

from console.accounts.access import Access
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Stale, asking_cluster
from console.kube import kinds
from console.operations.models import UNFINISHED, Operation, State
from console.operations.procedures import PROCEDURES
from console.operations.targets import object_named


def holds_secret(value: Any) -> bool:
    """Whether a Secret with values is anywhere in it."""
    if not isinstance(value, Mapping):
        return isinstance(value, list | tuple) and any(map(holds_secret, value))
    if value.get("kind") == kinds.SECRET.name and (value.get("data") or value.get("stringData")):
        return True
    return any(map(holds_secret, value.values()))


def can_retry(operation: Operation) -> bool:
    ended_badly = operation.state in {State.FAILED, State.CANCELLED}
    return ended_badly and operation.retryable and operation.cluster_id is not None and operation.kind in PROCEDURES


def require_no_later_operation(operation: Operation) -> None:
    """Refuses a retry after another operation on the target.

    One that was cancelled before it started does not count.
    """
    others = Operation.objects.filter(cluster=operation.cluster_id, target=operation.target).exclude(pk=operation.pk)
    since = Q(state__in=UNFINISHED) | Q(started_at__isnull=False, finished_at__gt=operation.created_at)
    if later := others.filter(since).only("title").first():
        message = _("“%(title)s” has come since, and trying this again could undo it. Make the change afresh.")
        raise _stale(operation, message % {"title": later.title}, later.get_absolute_url())


def require_target_unchanged(operation: Operation, cluster: Cluster) -> None:
    """Asks the cluster itself, since the mirror may not have seen the change yet."""
    with asking_cluster():
        if has_changed := PROCEDURES[operation.kind].target_has_changed:
            changed = has_changed(cluster, operation.params.open())
        else:
            target = object_named(operation.target)
            with client_for(cluster) as client:
                changed = target is None or target.live_revision(client) != operation.target_revision
    if changed:
        message = _("It is no longer as this operation found or left it. Look at it, and make the change afresh.")
        raise _stale(operation, message, operation.link)


def require_no_objection(access: Access, operation: Operation, cluster: Cluster) -> None:
    objection = PROCEDURES[operation.kind].objection
    if objection and (message := objection(access, cluster, operation)):
        raise _stale(operation, message, operation.link)


def _stale(operation: Operation, message: str, url: str) -> Stale:
    problem = Stale(message)
    if plan_url := PROCEDURES[operation.kind].plan_url:
        problem.link = _("Review a fresh plan"), plan_url(operation)
    elif url:
        problem.link = _("See how it stands"), url
    return problem
