"""Writing a quota to the cluster, in an order that never leaves a namespace without its limit."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypedDict

from addons.lifecycle.uninstall import UninstallHooks
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Refused, explain
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object, dig, holds, pick
from console.mirror.queries import wait_for_mirror
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from ray_mgmt.core.job_status import has_ended
from ray_mgmt.core.kueue import DEFAULT_QUEUE, QUEUE_NAME_LABEL
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.quotas import mirrored, objects, review
from ray_mgmt.quotas.enforcers import Enforcers
from ray_mgmt.quotas.quota import Quota

_TAKES_OVER_WITHIN = timedelta(minutes=3)
"""A Kueue that was installed before KubeRay takes up to two to notice Ray's kinds."""
_TRIAL_CONTAINER = {"name": "ray-head", "image": "rayproject/ray"}


class QuotaParams(TypedDict):
    namespace: str
    quota: dict[str, Any]
    """As `Quota.as_json` gives it."""


def set_quota(run: Run, namespace: str, values: Mapping[str, Any]) -> None:
    """Safe to repeat: it goes by what the cluster has now."""
    client, quota = run.client, Quota.read(values)
    now = Enforcers.live(client, namespace)
    if objections := review.objections(now, quota):
        raise Refused(objections)
    queued = now.has_kueue and bool(quota.limits)
    if queued:
        # Until Kueue is seen to hold back new jobs, the ResourceQuota is the limit.
        hands_over = not now.is_queued or bool(now.in_resource_quota.limits)
        if hands_over:
            _write_resource_quota(client, namespace, quota, queued=False)
        _write_queue(run, now, quota)
        if hands_over:
            _await_kueue(run, namespace)
    elif now.has_kueue and not remove_idle_queue(run, now) and now.own_cluster_queue:
        _write_cluster_queue(run, now, Quota())
    _write_resource_quota(client, namespace, quota, queued=queued)
    wait_for_mirror(lambda: _is_mirrored(Enforcers.mirrored(run.cluster, namespace), quota, queued=queued))


def remove_idle_queue(run: Run, now: Enforcers) -> bool:
    """False if something is in it. A job cannot leave its queue, and would never start or grow again without it."""
    client, local, queue = run.client, now.own_local_queue, now.own_cluster_queue
    if local:
        if _has_queued_work(client, now.namespace):
            return False
        client.delete(kinds.LOCAL_QUEUE, now.namespace, DEFAULT_QUEUE, uid=local["metadata"]["uid"])
        # A job may have come in between.
        if _has_queued_work(client, now.namespace):
            client.create(kinds.LOCAL_QUEUE, objects.local_queue(now.namespace))
            return False
    if queue:
        client.delete(kinds.CLUSTER_QUEUE, "", queue["metadata"]["name"], uid=queue["metadata"]["uid"])
    return True


def create_missing(client: Client, kind: kinds.Kind, wanted: list[Object]) -> None:
    """For what all teams share. One that exists stays as it is."""
    for obj in wanted:
        try:
            client.create(kind, obj)
        except ApiError as error:
            if error.status != 409:
                raise


def _is_mirrored(now: Enforcers, quota: Quota, *, queued: bool) -> bool:
    handed_over = not queued or (now.is_queued and not now.in_resource_quota.limits)
    return handed_over and now.quota == quota


def _write_resource_quota(client: Client, namespace: str, quota: Quota, *, queued: bool) -> None:
    kind, name = kinds.RESOURCE_QUOTA, objects.RESOURCE_QUOTA_NAME
    present = next((obj for obj in client.list(kind, namespace) if obj["metadata"]["name"] == name), None)
    wanted = objects.resource_quota(namespace, quota, present, queued=queued)
    if present and wanted:
        hard = dict.fromkeys(objects.hard_of(present)) | wanted["spec"]["hard"]
        client.patch(kind, namespace, name, {"spec": {"hard": hard}})
    elif present:
        client.delete(kind, namespace, name, uid=present["metadata"]["uid"])
    elif wanted:
        client.create(kind, wanted)


def _write_queue(run: Run, now: Enforcers, quota: Quota) -> None:
    if dig(now.own_cluster_queue, "metadata", "deletionTimestamp"):
        message = _("Waiting until gone: %(names)s.") % {"names": objects.queue_name(now.namespace)}
        run.wait(message, limit=_TAKES_OVER_WITHIN)
    create_missing(run.client, kinds.WORKLOAD_PRIORITY_CLASS, objects.priority_classes())
    create_missing(run.client, kinds.RESOURCE_FLAVOR, objects.resource_flavors(quota))
    _write_cluster_queue(run, now, quota)
    if not now.own_local_queue:
        run.client.create(kinds.LOCAL_QUEUE, objects.local_queue(now.namespace))


def _write_cluster_queue(run: Run, now: Enforcers, quota: Quota) -> None:
    if (namespace := run.client.find(kinds.NAMESPACE, "", now.namespace)) is None:
        raise StepFailed(_("There is no namespace called “%(name)s”.") % {"name": now.namespace})
    requested = mirrored.requested_resources(mirrored.unfinished_workloads(run.cluster, now.namespace))
    queue = objects.cluster_queue(now.namespace, quota, [*mirrored.offered_resources(run.cluster), *requested])
    # Kubernetes then deletes it with the namespace, so that a team that has gone lends nothing.
    owner = {"apiVersion": "v1", "kind": kinds.NAMESPACE.name, **pick(namespace["metadata"], "name", "uid")}
    queue["metadata"]["ownerReferences"] = [owner]
    if now.own_cluster_queue:
        run.client.patch(kinds.CLUSTER_QUEUE, "", queue["metadata"]["name"], queue)
    else:
        spec = {key: value for key, value in queue["spec"].items() if value is not None}
        run.client.create(kinds.CLUSTER_QUEUE, queue | {"spec": spec})


def _await_kueue(run: Run, namespace: str) -> None:
    """Someone else's Kueue may not manage Ray's kinds, or this namespace."""
    is_active = holds(run.client.find(kinds.LOCAL_QUEUE, namespace, DEFAULT_QUEUE) or {}, "Active")
    if is_active and all(_would_be_queued(run, namespace, kind) for kind in (kinds.RAY_JOB, kinds.RAY_CLUSTER)):
        return
    failure = _(
        "Kueue does not hold back Ray's jobs and clusters in %(name)s, so its quota is a ResourceQuota. Check that "
        "Kueue runs, that it manages ray.io/rayjob and ray.io/raycluster, and that it does not skip this namespace."
    )
    try:
        run.wait(_("Waiting for Kueue to take over."), limit=_TAKES_OVER_WITHIN, failure=failure % {"name": namespace})
    except StepFailed:
        with suppress(ApiError):
            remove_idle_queue(run, Enforcers.live(run.client, namespace))
        raise


def _would_be_queued(run: Run, namespace: str, kind: kinds.Kind) -> bool:
    """By a dry run. True if that cannot tell, as when KubeRay is not installed yet or a policy refuses the trial."""
    cluster = {"headGroupSpec": {"rayStartParams": {}, "template": {"spec": {"containers": [_TRIAL_CONTAINER]}}}}
    job = {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster}
    trial = {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"generateName": "raydeck-trial-", "namespace": namespace},
        "spec": job if kind == kinds.RAY_JOB else cluster,
    }
    try:
        return bool(dig(run.client.create(kind, trial, dry_run=True), "spec", "suspend"))
    except ApiError as error:
        if error.is_transient:
            raise
        run.log(
            _("Could not try whether Kueue queues a %(kind)s. %(cause)s") % {"kind": kind.name, "cause": explain(error)}
        )
        return True


def _has_queued_work(client: Client, namespace: str) -> bool:
    """Ray's objects are read too, since Kueue makes a job's Workload only a moment after the job."""
    selector = f"{QUEUE_NAME_LABEL}={DEFAULT_QUEUE}"
    ray = (obj for workload in BY_KIND.values() for obj in client.list(workload.kind, namespace, selector=selector))
    return any(
        dig(workload, "spec", "queueName") == DEFAULT_QUEUE and not holds(workload, "Finished")
        for workload in client.list(kinds.KUEUE_WORKLOAD, namespace)
    ) or any(map(_needs_queue, ray))


def _needs_queue(obj: Object) -> bool:
    """A job's or a service's cluster only inherits the label."""
    owners = {owner["kind"] for owner in dig(obj, "metadata", "ownerReferences", default=[])}
    return not (has_ended(obj) or dig(obj, "spec", "clusterSelector") or owners & BY_KIND.keys())


def _set(run: Run[QuotaParams]) -> None:
    set_quota(run, run.params["namespace"], run.params["quota"])


SET_QUOTA = Procedure[QuotaParams]("namespace.quota", steps=(Step("quota", gettext_lazy("Set its quota"), _set),))


def _keep_limits(run: Run, _workloads: Collection[str]) -> None:
    """Before Kueue is uninstalled, each of the console's queues hands its limits to a ResourceQuota."""
    for queue in filter(objects.is_ours, run.client.list(kinds.LOCAL_QUEUE)):
        now = Enforcers.live(run.client, queue["metadata"]["namespace"])
        if now.quota.limits:
            try:
                _write_resource_quota(run.client, now.namespace, now.quota, queued=False)
            except ApiError:
                # A namespace that is being deleted takes nothing new, so it needs no limit.
                namespace = run.client.find(kinds.NAMESPACE, "", now.namespace)
                if namespace and not dig(namespace, "metadata", "deletionTimestamp"):
                    raise
            else:
                run.log(_("The quota of %(name)s is now a ResourceQuota.") % {"name": now.namespace})
        remove_idle_queue(run, now)


KUEUE_UNINSTALL_HOOKS = UninstallHooks(before_deleting=_keep_limits)
