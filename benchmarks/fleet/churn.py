"""A steady flow of changes in the cluster."""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from benchmarks.fleet.rig import Cluster, timed
from console.kube import kinds

PER_SECOND = 50
_WRITERS = 4


@dataclass
class Flow:
    began: float = field(default_factory=time.monotonic)
    made: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)
    """For the API server's answer to each change of a job."""

    @property
    def rate(self) -> float:
        """What the API server really took, which is less than was asked of it if the machine cannot keep up."""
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
                cluster.kube.patch(kinds.POD, *chance.choice(cluster.fleet.pods), labels)
            else:
                status = {"jobStatus": chance.choice(["PENDING", "RUNNING"]), "message": f"Step {turn}"}
                job = chance.choice(cluster.fleet.running)
                flow.waits.append(timed(partial(cluster.kube.patch, kinds.RAY_JOB, *job, {"status": status}, "status")))
            flow.made.append(time.monotonic())

    with ThreadPoolExecutor(_WRITERS) as pool:
        writers = [pool.submit(write) for _ in range(_WRITERS)]
        try:
            yield flow
        finally:
            over.set()
        for writer in writers:
            writer.result()
