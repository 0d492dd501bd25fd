"""Waiting for a release's pods to be ready, and failing early, with the cause, for one that will never start."""

import time
from collections.abc import Iterable
from datetime import timedelta
from typing import TypedDict

from django.utils import timezone

from addons.lifecycle.daemon_sets import Coverage, node_of
from addons.lifecycle.obstacles import Obstacle, ObstacleFinder, restarts_of
from addons.releases.release import CONTROLLERS, Release
from console.core.messages import gettext as _
from console.core.messages import join
from console.kube import kinds, pods
from console.kube.objects import Object, dig, holds, rollout
from console.mirror.queries import rows
from console.operations.run import Empty, Run, StepFailed

READY_WITHIN = timedelta(minutes=5)
_PER_NODE = timedelta(seconds=20)
"""A DaemonSet is replaced one node at a time."""
_SLOW_PULL, _FOR_SLOW_PULLS = timedelta(minutes=1), timedelta(minutes=15)
_NODES_LOGGED = 10


class ReadinessMemo(TypedDict, total=False):
    old_pods: list[str]
    """The UIDs of the pods from before the change. `old_jobs` has those of the Jobs."""
    old_jobs: list[str]
    served: dict[str, list[str]]
    """For each DaemonSet, the nodes where its pod was ready before the change."""
    pulls_slowly: bool


ReadinessRun = Run[Empty, ReadinessMemo]


def remember_old_pods(run: ReadinessRun, release: Release) -> None:
    found = [(item, release.pods([item])) for item in release.controllers()]
    served = {
        item["metadata"]["name"]: [node_of(pod) for pod in its_pods if holds(pod, "Ready")]
        for item, its_pods in found
        if item["kind"] == kinds.DAEMON_SET.name
    }
    jobs = list(map(_uid, release.client.list(kinds.JOB, release.namespace, metadata_only=True)))
    run.remember(
        {"old_pods": [_uid(pod) for _item, its_pods in found for pod in its_pods], "old_jobs": jobs, "served": served}
    )


def poll_controllers(run: Run, release: Release) -> list[Object]:
    """The release's controllers, once they are ready or after a second. Pods that start at once then cost no pause."""
    controllers = release.controllers()

    def are_ready() -> bool:
        controllers[:] = [item if rollout(item).done() else _read_again(release, item) for item in controllers]
        return all(rollout(item).done() for item in controllers)

    run.poll(are_ready, seconds=1)
    return controllers


def _read_again(release: Release, controller: Object) -> Object:
    kind, meta = next(kind for kind in CONTROLLERS if kind.name == controller["kind"]), controller["metadata"]
    return release.client.find(kind, meta["namespace"], meta["name"]) or controller


def await_ready(run: ReadinessRun, release: Release, controllers: list[Object]) -> list[str]:
    """Returns only when they are ready, with a line for the log about each node that a DaemonSet has to do without."""
    unfinished = [item for item in controllers if not rollout(item).done()]
    finder = _obstacle_finder(run, {item["metadata"]["namespace"] for item in unfinished})
    down = rows(run.cluster, kinds.NODE.name).filter(status__startswith="NotReady").values_list("name", flat=True)
    waiting, obstacles, unready, notes = [], [], [], []
    for item in unfinished:
        name, its_pods = item["metadata"]["name"], release.pods([item])
        found, lacks_pods = _obstacles_of(finder, its_pods), len(its_pods) < rollout(item).desired
        if item["kind"] == kinds.DAEMON_SET.name:
            coverage = Coverage(item, its_pods, found, set(down), run.memo.get("served", {}).get(name, []))
            if coverage.done:
                notes += _left_out(name, coverage)
                continue
            for pod in coverage.to_replace(finder.now):
                run.client.delete(kinds.POD, pod["metadata"]["namespace"], pod["metadata"]["name"], uid=_uid(pod))
            its_pods = coverage.awaited
        # A pod from before the change may be broken: mending it is what the change is for.
        new_pods = [pod for pod in its_pods if _uid(pod) not in run.memo["old_pods"]]
        obstacles += _fail_if_hopeless(run, new_pods, found, finder.of_controller(item, lacks_pods=lacks_pods))
        unready += [pod for pod in new_pods if not holds(pod, "Ready")]
        waiting.append(item)
    if waiting:
        _wait(run, waiting, obstacles, unready)
    return notes


def _wait(run: ReadinessRun, waiting: list[Object], obstacles: list[Obstacle], unready: list[Object]) -> None:
    if any(item.pulling for item in obstacles) and timezone.now() - run.step_started_at > _SLOW_PULL:
        run.remember({"pulls_slowly": True})
    limit = READY_WITHIN + _FOR_SLOW_PULLS * run.memo.get("pulls_slowly", False)
    if any(item["kind"] == kinds.DAEMON_SET.name for item in waiting):
        limit += _PER_NODE * rows(run.cluster, kinds.NODE.name).count()
    plain = _("Waiting until ready: %(names)s.") % {"names": ", ".join(item["metadata"]["name"] for item in waiting)}
    causes = [item.message for item in obstacles] or [plain, *map(_state_of, unready)]
    run.wait(causes[0], limit=limit, failure=join(*causes[:4]))


class HookWatcher:
    """A `tick` for Helm that fails early. Helm would wait out its time-out for a hook whose pod cannot start."""

    def __init__(self, run: ReadinessRun, namespace: str) -> None:
        self._run, self._namespace, self._looked_at = run, namespace, time.monotonic()
        self.cause = ""
        """What held a hook up at the last look. Helm's own time-out names none."""

    def __call__(self) -> None:
        run = self._run
        run.check()
        if time.monotonic() - self._looked_at < 2:
            return
        self._looked_at, self.cause = time.monotonic(), ""
        for job in run.client.list(kinds.JOB, self._namespace, metadata_only=True):
            if dig(job, "metadata", "annotations", "helm.sh/hook") and _uid(job) not in run.memo["old_jobs"]:
                finder = _obstacle_finder(run, [self._namespace])
                its_pods = list(run.client.list(kinds.POD, self._namespace, selector=f"controller-uid={_uid(job)}"))
                refusal = finder.of_controller(job | {"kind": kinds.JOB.name}, lacks_pods=not its_pods)
                obstacles = _fail_if_hopeless(run, its_pods, _obstacles_of(finder, its_pods), refusal)
                self.cause = next(iter([*(item.message for item in obstacles), *map(_state_of, its_pods)]), "")


def _uid(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def _state_of(pod: Object) -> str:
    return f"{kinds.POD.name}/{pod['metadata']['name']}: {pods.display_status(pod)}."


def _obstacle_finder(run: Run, namespaces: Iterable[str]) -> ObstacleFinder:
    events = [event for namespace in namespaces for event in run.client.list(kinds.EVENT, namespace)]
    return ObstacleFinder(events, run.step_started_at, timezone.now())


def _obstacles_of(finder: ObstacleFinder, its_pods: list[Object]) -> dict[str, Obstacle]:
    return {_uid(pod): found for pod in its_pods if not holds(pod, "Ready") and (found := finder.of_pod(pod))}


def _fail_if_hopeless(
    run: Run, its_pods: list[Object], found: dict[str, Obstacle], refusal: Obstacle | None
) -> list[Obstacle]:
    """Raises StepFailed if a pod will not start, or will not be created. Otherwise returns any lesser trouble."""
    troubled = [(pod, found[_uid(pod)]) for pod in its_pods if _uid(pod) in found]
    for pod, obstacle in troubled:
        if obstacle.hopeless:
            _log_pod_output(run, pod)
            raise StepFailed(obstacle.message)
    if refusal and refusal.hopeless:
        raise StepFailed(refusal.message)
    return [*(obstacle for _pod, obstacle in troubled), *filter(None, [refusal])]


def _log_pod_output(run: Run, pod: Object) -> None:
    """Undoing the change deletes the pod, and its log with it."""
    if restarts_of(pod):
        for line in run.client.log_tail(pod["metadata"]["namespace"], pod["metadata"]["name"], lines=15):
            run.log(f"{pod['metadata']['name']}: {line}")


def _left_out(name: str, coverage: Coverage) -> list[str]:
    return [
        join(
            _("%(name)s does not run on %(node)s.") % {"name": name, "node": node},
            coverage.stranded[node].message if node in coverage.stranded else _("The node is not ready."),
        )
        for node in sorted(coverage.excused)[:_NODES_LOGGED]
    ]
