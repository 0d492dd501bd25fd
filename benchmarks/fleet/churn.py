"""A steady flow of changes in the cluster.

They are written to etcd. Taking 50 writes a second costs the API server a whole core, which in real life is another
machine's.
"""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.fleet.rig import Cluster
from benchmarks.fleet.stock import change_in_etcd
from console.kube import kinds

PER_SECOND = 50
_WRITERS = 4


@dataclass
class Flow:
    began: float = field(default_factory=time.monotonic)
    made: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        """What was really made, which is less than was asked for if the machine cannot keep up."""
        return len(self.made) / (self.made[-1] - self.began)


@contextmanager
def churning(cluster: Cluster) -> Iterator[Flow]:
    """One change in five moves a running job between two states. The others relabel a pod."""
    flow, over, turns, chance = Flow(), threading.Event(), itertools.count(), random.Random(0)

    def write() -> None:
        for turn in turns:
            if over.wait(flow.began + turn / PER_SECOND - time.monotonic()):
                return
            if turn % 5:
                labels = {"metadata": {"labels": {"step": f"{turn}-{flow.began:.0f}"}}}
                change_in_etcd(cluster.plane, kinds.POD, chance.choice(cluster.fleet.pods), labels)
            else:
                status = {"jobStatus": chance.choice(["PENDING", "RUNNING"]), "message": f"Step {turn}"}
                change_in_etcd(cluster.plane, kinds.RAY_JOB, chance.choice(cluster.fleet.running), {"status": status})
            flow.made.append(time.monotonic())

    with ThreadPoolExecutor(_WRITERS) as pool:
        writers = [pool.submit(write) for _ in range(_WRITERS)]
        try:
            yield flow
        finally:
            over.set()
        for writer in writers:
            writer.result()
