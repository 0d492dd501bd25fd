"""A steady flow of changes in the cluster.

They are written to etcd. Taking 50 writes a second costs the API server a whole core, which in real life is another
machine's.
"""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from benchmarks.fleet.rig import Cluster
from benchmarks.fleet.stock import Placed, change_in_etcd, stamp
from colocation.core.kinds import NODE_METRIC
from console.kube import kinds

PER_SECOND = 50
_REPORT_SECONDS = 60
_WRITERS = 4


@dataclass
class Flow:
    began: float = field(default_factory=time.monotonic)
    made: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        """What was really made, which is less than was asked for if the machine cannot keep up."""
        return len(self.made) / (self.made[-1] - self.began)


def reporting(cluster: Cluster) -> AbstractContextManager[Flow]:
    """Each node reports its usage once a minute, as koordlet does. Pages leave out a node that has fallen silent."""
    nodes = cluster.fleet.nodes

    def report(turn: int) -> None:
        usage = {"nodeUsage": {"resources": {"cpu": f"{random.randint(8000, 10000)}m"}}}
        status = {"updateTime": stamp(), "nodeMetric": usage}
        change_in_etcd(cluster.plane, NODE_METRIC, Placed("", nodes[turn % len(nodes)]), {"status": status})

    return _flowing(report, len(nodes) / _REPORT_SECONDS)


@contextmanager
def churning(cluster: Cluster) -> Iterator[Flow]:
    """What the nodes' reports leave of 50 a second. A third move a job in or out of running; others relabel a pod.

    The newest running job is left alone, for a probe to change.
    """
    chance, pending = random.Random(0), set[Placed]()

    def toggle(job: Placed) -> None:
        pending.symmetric_difference_update({job})
        status = {"jobStatus": "PENDING" if job in pending else "RUNNING"}
        change_in_etcd(cluster.plane, kinds.RAY_JOB, job, {"status": status})

    def change(turn: int) -> None:
        if turn % 3:
            labels = {"metadata": {"labels": {"step": str(time.time_ns())}}}
            change_in_etcd(cluster.plane, kinds.POD, chance.choice(cluster.fleet.pods), labels)
        else:
            toggle(chance.choice(cluster.fleet.running[:-1]))

    with _flowing(change, PER_SECOND - len(cluster.fleet.nodes) / _REPORT_SECONDS) as flow:
        yield flow
    for job in cluster.fleet.running:
        change_in_etcd(cluster.plane, kinds.RAY_JOB, job, {"status": {"jobStatus": "RUNNING"}})


@contextmanager
def _flowing(change: Callable[[int], None], per_second: float) -> Iterator[Flow]:
    flow, over, turns = Flow(), threading.Event(), itertools.count()

    def write() -> None:
        for turn in turns:
            if over.wait(flow.began + turn / per_second - time.monotonic()):
                return
            change(turn)
            flow.made.append(time.monotonic())

    with ThreadPoolExecutor(_WRITERS) as pool:
        writers = [pool.submit(write) for _ in range(_WRITERS)]
        try:
            yield flow
        finally:
            over.set()
        for writer in writers:
            writer.result()
