"""Bringing an upload to the cluster without Kubernetes storing it: to a Ray head, or to a pod that waits."""

import asyncio
import itertools
import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import NoReturn

from asgiref.sync import async_to_sync, sync_to_async

from console.accounts.access import Access
from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Problem, explain
from console.kube import kinds
from console.kube.errors import ApiError, KubeError
from console.kube.objects import Object, dig
from console.kube.portforward import PodClient, PodPort
from console.kube.streams import AsyncClient
from console.mirror.changes import ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.summaries import PodSummary
from console.operations.run import Run, StepFailed
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.create.drafts import submitter
from ray_mgmt.create.drafts.service_code import MountedCode
from ray_mgmt.create.models import Upload
from ray_mgmt.create.uploads import chunks, storage

logger = logging.getLogger(__name__)

_HEAD_WAIT = timedelta(minutes=10)
_PODS_AT_ONCE = 4
_QUICKLY_SENT_BYTES = 2**20
_SILENCE_SECONDS = 120


def check_upload(access: Access, cluster: Cluster, manifest: Manifest) -> Iterator[Finding]:
    """A spec that names an upload is of no use without the console that has it."""
    if (digest := submitter.sent_upload(manifest.obj)) and not storage.find_upload(access, cluster, digest):
        message = _("The console does not have this upload. Upload the files again.")
        in_head = submitter.upload_in_head(manifest.obj)
        yield manifest.finding(
            "upload-missing", f"spec.{'runtimeEnvYAML' if in_head else 'submitterPodTemplate'}", message
        )
    if manifest.kind == kinds.RAY_SERVICE and (code := MountedCode.of(manifest.obj)).is_sent:
        field = "spec.rayClusterConfig.headGroupSpec.template.spec.initContainers"
        if not storage.find_upload(access, cluster, code.upload):
            yield manifest.finding(
                "upload-missing", field, _("The console does not have this upload. Upload the files again.")
            )
        else:
            message = _(
                "Its code is over 1 MB, so each new pod gets it from the console, and waits while that is down."
            )
            fix = _("To be independent of the console, keep large files in the image, on a volume or in a model hub.")
            yield manifest.finding("sent-by-console", field, message, fix, Severity.INFO)


def send_to_head(run: Run, obj: Object) -> None:
    """Before a job in HTTPMode is created, since the operator then submits it at once."""
    namespace, name = run.operation.namespace, dig(obj, "spec", "clusterSelector", "ray.io/cluster")
    if not (name and (digest := submitter.upload_in_head(obj))):
        return
    if (upload := storage.uploads_in(run.cluster, namespace).filter(digest=digest).first()) is None:
        raise StepFailed(_("The console no longer has the uploaded code. Upload it again."))
    row = rows(run.cluster, kinds.RAY_CLUSTER.name).filter(namespace=namespace, name=name).first()
    waiting = _("Waiting for the head of the Ray cluster %(name)s, to hand it the code.") % {"name": name}
    if row is None or (head := RelatedObjects(run.cluster, row).ray_api) is None:
        run.wait(waiting, limit=_HEAD_WAIT)
    connection = connection_to(run.cluster)
    sending = _("Sending the code to the Ray cluster %(name)s, in turn with other large transfers.") % {"name": name}

    async def send() -> None:
        async with AsyncClient(connection) as client:
            ray = RayClient(client, head)
            if not await _has_package(ray, upload):
                if upload.size > _QUICKLY_SENT_BYTES:
                    await sync_to_async(run.require_transfer_slot)(sending)
                await _put_package(ray, upload)

    try:
        async_to_sync(send)()
    except KubeError as error:
        run.wait(waiting, limit=_HEAD_WAIT, failure=explain(error))


def _package_path(upload: Upload) -> str:
    return f"/api/packages/gcs/{submitter.package_name(upload.digest)}"


async def _has_package(ray: RayClient, upload: Upload) -> bool:
    """Asking, like sending, has Ray keep the package for ten minutes, and then for as long as a job uses it."""
    async with ray.open("GET", _package_path(upload)) as reply:
        return reply.status == 200


async def _put_package(ray: RayClient, upload: Upload) -> None:
    headers, body = {"Content-Length": str(upload.size)}, chunks.stream(upload)
    async with ray.open("PUT", _package_path(upload), headers=headers, body=body, silence=_SILENCE_SECONDS) as reply:
        if reply.status != 200:
            raise ApiError(reply.status, {"message": _("Ray did not take the code.")})


async def send_to_submitters(followed: FollowerContext) -> NoReturn:
    pods, turns = PodClient(followed.client), asyncio.Semaphore(_PODS_AT_ONCE)
    sending: dict[str, asyncio.Task[None]] = {}
    changed = ChangeSet.everything()
    async with asyncio.TaskGroup() as tasks:
        while True:
            sending = {uid: task for uid, task in sending.items() if not task.done()}
            for pod in await sync_to_async(_waiting_pods)(followed.cluster, changed):
                if pod.uid not in sending:
                    sending[pod.uid] = tasks.create_task(_send_until_taken(followed.cluster, pods, pod, turns))
            # Changes gather meanwhile, so that a busy cluster costs few queries.
            await asyncio.sleep(0.5)
            while not (changed := (await followed.changes(patience=60))[kinds.POD.name]).namespaces:
                pass


def _waiting_pods(cluster: Cluster, changed: ChangeSet) -> list[MirroredObject]:
    # A range, since SQLite takes no index for LIKE.
    starting = rows(cluster, kinds.POD.name).filter(status__gte="Init:0", status__lt="Init:A")
    here = starting if None in changed.namespaces else starting.filter(namespace__in=changed.namespaces)
    return [pod for pod in here.filter(summary__icontains=submitter.RECEIVER_PREFIX) if _awaited(pod)]


def _awaited(pod: MirroredObject) -> str:
    """The id of the upload that one of its containers is waiting for now."""
    summary = PodSummary.of(pod)
    return next(filter(None, map(submitter.upload_of_receiver, summary.started.keys() - summary.finished)), "")


async def _send_until_taken(cluster: Cluster, pods: PodClient, pod: MirroredObject, turns: asyncio.Semaphore) -> None:
    target, digest = PodPort(pod.namespace, pod.name, submitter.RECEIVER_PORT), _awaited(pod)
    for failures in itertools.count():
        now = await MirroredObject.objects.filter(cluster=cluster, uid=pod.uid).afirst()
        if now is None or not _awaited(now):
            return
        # Only from the pod's own namespace. With none, the pod is told so by an empty body.
        upload = await storage.uploads_in(cluster, pod.namespace).filter(digest=digest).afirst()
        headers = {"Content-Length": str(upload.size if upload else 0)}
        try:
            # It listens a moment after it has started, and asking costs less than sending.
            async with pods.open(target, "GET", "/", headers={}, silence=10):
                pass
            body = chunks.stream(upload) if upload else b""
            async with turns, pods.open(target, "PUT", "/", headers=headers, body=body, silence=_SILENCE_SECONDS):
                pass
        except (KubeError, Problem) as error:
            logger.info("The code did not reach %s/%s: %s", pod.namespace, pod.name, error)
        await asyncio.sleep(min(0.5 * 2 ** min(failures, 6), 20))
