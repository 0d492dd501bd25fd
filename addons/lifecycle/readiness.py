"""Waiting for a release's pods to be ready, and failing early for one that will never start."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypedDict

from addons.releases.release import Release
from console.core.messages import gettext as _
from console.core.messages import join
from console.kube import kinds, pods
from console.kube.objects import Object, condition, dig, rollout
from console.mirror.pod_findings import trouble_finding
from console.mirror.queries import rows
from console.operations.run import Empty, Run, StepFailed

READY_WITHIN = timedelta(minutes=5)
_PER_NODE = timedelta(seconds=20)
"""A DaemonSet is replaced one node at a time."""
_HOPELESS_IMAGE = {"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
# Components that start together often crash once or twice until the others are up.
_CRASHES_ALLOWED = 2


class ReadinessMemo(TypedDict, total=False):
    old_pods: list[str]
    """The UIDs of the pods from before the change. `old_jobs` has those of the Jobs."""
    old_jobs: list[str]


def await_ready(run: Run[Empty, ReadinessMemo], release: Release, controllers: list[Object]) -> None:
    """Returns only when they are ready. A node that is down does not hold a DaemonSet back."""
    nodes = rows(run.cluster, kinds.NODE.name)
    down = nodes.filter(status__startswith="NotReady").count()
    waiting = [
        item for item in controllers if not rollout(item).done(excused=down * (item["kind"] == kinds.DAEMON_SET.name))
    ]
    if not waiting:
        return
    # A pod from before the change may be broken: mending it is what the change is for.
    new_pods = [pod for pod in release.pods(waiting) if pod["metadata"]["uid"] not in run.memo["old_pods"]]
    refusals = (condition(item, "ReplicaFailure").get("message") for item in waiting)
    names = ", ".join(item["metadata"]["name"] for item in waiting)
    trouble = _fail_if_hopeless(run, new_pods) or next(filter(None, refusals), "")
    reason = trouble or _("Waiting until ready: %(names)s.") % {"names": names}
    run.wait(
        reason,
        limit=READY_WITHIN + _PER_NODE * nodes.count() * any(i["kind"] == kinds.DAEMON_SET.name for i in waiting),
    )


def _fail_if_hopeless(run: Run, candidates: list[Object]) -> str:
    """Raises StepFailed with a pod's own reason if it will not start. Otherwise returns any lesser trouble."""
    lesser = ""
    for pod in candidates:
        if not (trouble := pods.trouble(pod)):
            continue
        finding = trouble_finding(pod["metadata"]["name"], trouble)
        restarts = max((item.get("restartCount", 0) for item in pods.container_statuses(pod)), default=0)
        if trouble.reason in _HOPELESS_IMAGE or restarts > _CRASHES_ALLOWED:
            _log_pod_output(run, pod, restarts)
            raise StepFailed(join(finding.message, f"{finding.object}: {finding.evidence}"))
        lesser = join(finding.message, finding.evidence)
    return lesser


def _log_pod_output(run: Run, pod: Object, restarts: int) -> None:
    """Undoing the change deletes the pod, and its log with it."""
    if restarts:
        for line in run.client.log_tail(pod["metadata"]["namespace"], pod["metadata"]["name"], lines=15):
            run.log(f"{pod['metadata']['name']}: {line}")


def watching_hooks(run: Run[Empty, ReadinessMemo], namespace: str) -> Callable[[], None]:
    """A `tick` for Helm that fails early. Helm would wait out its time-out for a hook whose image is missing."""
    looked_at = time.monotonic()

    def tick() -> None:
        nonlocal looked_at
        run.check()
        if time.monotonic() - looked_at < 2:
            return
        looked_at = time.monotonic()
        for job in run.client.list(kinds.JOB, namespace, metadata_only=True):
            if (
                dig(job, "metadata", "annotations", "helm.sh/hook")
                and job["metadata"]["uid"] not in run.memo["old_jobs"]
            ):
                selector = f"controller-uid={job['metadata']['uid']}"
                _fail_if_hopeless(run, list(run.client.list(kinds.POD, namespace, selector=selector)))

    return tick
