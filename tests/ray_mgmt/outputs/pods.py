"""Pods that are folders on this machine, and the collector at work on them."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from asgiref.sync import async_to_sync
from django.utils import timezone

from console.core import messages
from console.mirror.models import MirroredObject
from console.sealed import Sealed
from ray_mgmt.core.folders import OUTPUT_MOUNT, OUTPUT_VARIABLE
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.outputs.collector import collect_outputs
from ray_mgmt.outputs.models import Outputs
from tests.ray_mgmt.samples import pod_spec, ray_job

OWN_CLUSTER = ray_job(pod=pod_spec({"env": [{"name": OUTPUT_VARIABLE, "value": OUTPUT_MOUNT}]}))


@dataclass
class Pod:
    root: Path
    row: MirroredObject
    env: dict = field(default_factory=dict)
    error: Exception | None = None
    reply: bytes | None = None
    breaks_after: int | None = None
    commands: int = 0
    sent: int = 0

    @property
    def folder(self):
        return Path(self.env[OUTPUT_VARIABLE])

    def write(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)


class Pods:
    def __init__(self, cluster, root):
        self.cluster, self.root, self.by_name = cluster, root, {}

    def add(self, name, files=(), **env):
        row = MirroredObject.objects.create(
            cluster=self.cluster,
            uid=name,
            kind="Pod",
            namespace="team-a",
            name=name,
            created_at=timezone.now(),
            parent_uid="its-cluster",
            labels={"ray.io/node-type": "head" if name == "head" else "worker"},
            summary={"phase": "Running", "containers": ["ray"]},
        )
        pod = self.by_name[name] = Pod(self.root / name, row, {OUTPUT_VARIABLE: str(self.root / name / "out"), **env})
        pod.folder.mkdir(parents=True, exist_ok=True)
        for path, content in dict(files).items():
            pod.write(path, content)
        return pod


class Client:
    """Only a key under which collectors share their limits."""


def a_run(make_run, spec=OWN_CLUSTER, **fields):
    return make_run(**{"spec": Sealed.of(spec), "ray_cluster_uid": "its-cluster", "handed_over": True} | fields)


@async_to_sync
async def collect(run, meanwhile=None):
    archiver = RunArchiver(Client(), run, lambda: None)
    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        tasks.create_task(collect_outputs(archiver))
        if meanwhile:
            await meanwhile()
        archiver.is_over.set()


def held(run):
    files = Outputs.objects.get(run=run).files.filter(complete=True, location="")
    return {file.path: b"".join(chunk.data for chunk in file.chunks.order_by("start")) for file in files}


def outcome(run):
    outputs = Outputs.objects.get(run=run)
    return outputs.state, [messages.load(note) for note in outputs.notes]
