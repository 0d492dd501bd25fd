"""Keeping a job's code: when the console creates the job, and again when a run of it begins."""

import asyncio
import hashlib
import json
import logging
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, aclosing
from typing import IO
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.db import transaction
from django.utils import timezone

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.names import SUBDOMAIN
from console.core.problems import Problem, Refused
from console.kube import kinds
from console.kube.errors import ApiError, KubeError
from console.kube.nested import items_at, mapping_at, text_at
from console.kube.objects import Object, pick
from console.kube.pod_exec import Container
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.summaries import PodSummary
from console.operations.run import Run
from console.sealed import Sealed
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION
from ray_mgmt.core.specs import config_maps_used_by
from ray_mgmt.create.drafts.py_modules import is_package, packages_of
from ray_mgmt.create.drafts.submitter import upload_of, upload_of_package, upload_of_part
from ray_mgmt.create.models import JobCode, Upload
from ray_mgmt.create.reruns import code_owner, saved_code
from ray_mgmt.create.uploads import storage
from ray_mgmt.create.uploads.archives import pack_packages
from ray_mgmt.create.uploads.config_maps import keep_parts
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import JobRun
from raydeck.folder import MAX_BYTES

logger = logging.getLogger(__name__)

MAX_CONFIG_MAPS = 20
MAX_CONFIG_MAP_BYTES = 3 * 2**20
_SECONDS = 60
_TRIES = 3
_SYSTEM = Access.system("code saving")
# Ray's HTTP API takes a package, but gives none back.
_READ_PACKAGE = """\
import sys
from ray._private.services import canonicalize_bootstrap_address_or_die as address_of
from ray._raylet import GcsClient
sys.stdout.buffer.write(GcsClient(address=address_of("auto")).internal_kv_get(sys.argv[1].encode()) or b"")
"""
_copying = WeakValueDictionary[str, asyncio.Lock]()


def save_new_job(run: Run, job: Object) -> None:
    """A job may be deleted, with its ConfigMaps, before any run of it reaches Ray."""
    if job["kind"] == kinds.RAY_JOB.name:
        namespace = job["metadata"]["namespace"]
        found = (run.client.find(kinds.CONFIG_MAP, namespace, name) for name in _config_maps_of(job))
        _record(run.cluster, job["metadata"]["uid"], 0, _upload_of(run.cluster, namespace, job), filter(None, found))


async def save_run(archiver: RunArchiver) -> None:
    run = archiver.run
    saved = await saved_code(run).values_list("attempt", flat=True).afirst()
    if saved is not None and (saved == run.attempt or run.ended_at):
        return
    spec = await sync_to_async(lambda: run.spec)()
    save = _save_ray_job if run.origin == JobRun.Origin.RAY_JOB else _save_package
    for tried in range(1, _TRIES + 1):
        try:
            async with asyncio.timeout(_SECONDS):
                await save(archiver, spec.open())
            archiver.changed()
            return
        except (KubeError, Problem, TimeoutError) as error:
            logger.info("The code of %s was not saved: %s", run, error)
            if isinstance(error, Problem) or archiver.run.ended_at:
                return
            await asyncio.sleep(tried)


async def _save_ray_job(archiver: RunArchiver, job: Object) -> None:
    run, config_maps = archiver.run, []
    upload = await sync_to_async(_upload_of)(run.cluster, run.namespace, job)
    for name in _config_maps_of(job, with_parts=upload is None):
        try:
            config_maps.append(await archiver.client.get(kinds.CONFIG_MAP.path(run.namespace, name)))
        except ApiError as error:
            if error.status != 404:
                raise
            if await saved_code(run).aexists():
                return
    if parts := [item for item in config_maps if upload_of_part(item["metadata"]["name"])]:
        await sync_to_async(keep_parts)(_SYSTEM, run.cluster, run.namespace, parts)
        upload = await sync_to_async(_upload_of)(run.cluster, run.namespace, job)
    kept = [item for item in config_maps if item not in parts and not _written_after(item, run)]
    if upload or kept:
        await sync_to_async(_record)(run.cluster, run.owner_uid, run.attempt, upload, kept)


def _written_after(config_map: Object, run: JobRun) -> bool:
    """The console may first hear of a run long after its end, and must not show later code as that run's."""
    times = [text_at(write, "time") for write in items_at(config_map, "metadata", "managedFields")]
    return bool(run.ended_at and max(times, default="")[:19] > run.ended_at.isoformat()[:19])


async def _save_package(archiver: RunArchiver, spec: Object) -> None:
    run, runtime = archiver.run, mapping_at(spec, "runtime_env")
    folder = uri if is_package(uri := text_at(runtime, "working_dir")) else ""
    modules = packages_of(runtime)
    if not (folder or modules):
        return
    package = _name_of_packages(run, folder, modules) if modules else folder
    # The jobs of a sweep share one package, and a head should serve one copy at a time.
    async with _copying.setdefault(run.ray_cluster_uid, asyncio.Lock()):
        if upload := await sync_to_async(_copy_of)(run, package) or await _copy_packages(archiver, folder, modules):
            await sync_to_async(_record)(run.cluster, code_owner(run), run.attempt, upload, [], package)


def _name_of_packages(run: JobRun, folder: str, modules: Mapping[str, str]) -> str:
    """Ray knows a wheel by its name alone, which may mean other code on another cluster, or ten minutes later."""
    named = [folder, modules, run.ray_cluster_uid, run.started_at.timestamp() // 300]
    return hashlib.sha256(json.dumps(named).encode()).hexdigest()


def _copy_of(run: JobRun, uri: str) -> Upload | None:
    uploads = storage.uploads_in(run.cluster, run.namespace)
    earlier = JobCode.objects.filter(cluster=run.cluster, package=uri, upload__namespace=run.namespace)
    digest = upload_of_package(uri) or earlier.values_list("upload__digest", flat=True).first()
    uploads.filter(digest=digest).update(uploaded_at=timezone.now())
    return uploads.filter(digest=digest).first()


async def _copy_packages(archiver: RunArchiver, folder: str, modules: Mapping[str, str]) -> Upload | None:
    run = archiver.run
    pods = await sync_to_async(mirrored_objects.pods)(run)
    if (head := next((pod for pod in pods if pod.labels.get(NODE_TYPE_LABEL) == "head"), None)) is None:
        return None
    container, room = Container(run.namespace, head.name, PodSummary.of(head).containers[0]), MAX_BYTES
    with ExitStack() as temporary:

        async def copied(uri: str) -> IO[bytes] | None:
            nonlocal room
            file = temporary.enter_context(tempfile.TemporaryFile())
            async with aclosing(container.output(archiver.client, ["python", "-c", _READ_PACKAGE, uri])) as output:
                async for piece in output:
                    if file.write(piece) and file.tell() > room:
                        file.close()
                        return None
            room -= file.tell()
            return file if file.tell() else None

        working_dir = await copied(folder) if folder else None
        if folder and not working_dir:
            return None
        files = {place: file for place, uri in modules.items() if (file := await copied(uri))}
        if not (working_dir or files):
            return None
        return await database_sync_to_async(_keep_packages, thread_sensitive=False)(run, working_dir, files)


def _keep_packages(run: JobRun, folder: IO[bytes] | None, modules: Mapping[str, IO[bytes]]) -> Upload:
    try:
        packed = pack_packages(folder, modules)
    except Refused:
        if not (folder and modules):
            raise
        # The working folder alone may be within the limits.
        packed = pack_packages(folder, {})
    return storage.keep(_SYSTEM, run.cluster, run.namespace, packed)


def _config_maps_of(job: Object, *, with_parts: bool = False) -> list[str]:
    names = sorted(filter(SUBDOMAIN.match, config_maps_used_by(job) - {"kube-root-ca.crt"}))
    return [name for name in names if with_parts or not upload_of_part(name)][:MAX_CONFIG_MAPS]


def _upload_of(cluster: Cluster, namespace: str, job: Object) -> Upload | None:
    return storage.uploads_in(cluster, namespace).filter(digest=digest).first() if (digest := upload_of(job)) else None


def _record(
    cluster: Cluster, owner: str, attempt: int, upload: Upload | None, config_maps: Iterable[Object], package: str = ""
) -> None:
    items, room = [], MAX_CONFIG_MAP_BYTES
    for item in map(_content_of, config_maps):
        if (size := len(json.dumps(item, ensure_ascii=False).encode())) <= room:
            items.append(item)
            room -= size
    if not (upload or items):
        return
    saved = JobCode.objects.filter(cluster=cluster, owner_uid=owner)
    facts = {"upload": upload, "package": package, "config_maps": Sealed.of({"items": items})}
    with transaction.atomic():
        if attempt == 1:
            saved.filter(attempt=0).delete()
        saved.update_or_create(cluster=cluster, owner_uid=owner, attempt=attempt, defaults=facts)


def _content_of(config_map: Object) -> Object:
    metadata = pick(config_map["metadata"], "name", "namespace")
    if came_with := text_at(config_map, "metadata", "annotations", CREATED_WITH_ANNOTATION):
        metadata["annotations"] = {CREATED_WITH_ANNOTATION: came_with}
    head = {"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, "metadata": metadata}
    return head | pick(config_map, "data", "binaryData")
