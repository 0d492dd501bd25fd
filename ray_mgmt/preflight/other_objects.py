"""The other Ray objects in the namespace: the cluster that a job runs on, and names that clash."""

from collections.abc import Iterator

from console.core.documents import Document
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, dig
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.references import Find
from ray_mgmt.preflight.rules.jobs import CLUSTER_KEY
from ray_mgmt.preflight.rules.names import head_service_name, service_clash
from ray_mgmt.preflight.rules.network import head_ports


def check_target(subject: RayManifest, find: Find) -> Iterator[Finding]:
    selector = subject.job["clusterSelector"]
    if not (name := selector[CLUSTER_KEY].text):
        return
    target = find(kinds.RAY_CLUSTER, name)
    if target is None or dig(target, "metadata", "deletionTimestamp"):
        message = _("There is no Ray cluster called “%(name)s” in this namespace, so the job would wait for ever.")
        fix = _("Create that cluster first, or name another one in the same namespace.")
        yield selector.error("cluster-missing", message, fix, name=name)
    elif "dashboard" not in head_ports(_subject_of(target, subject).head):
        message = _("The head of “%(name)s” has no port named dashboard, so the job would wait for ever.")
        yield selector.error("cluster-unusable", message, _("Create that cluster again with the port."), name=name)
    elif dig(target, "spec", "suspend"):
        message = _("The Ray cluster “%(name)s” is suspended. The job waits until it is resumed.")
        yield selector.warning("cluster-unusable", message, _("Resume the cluster."), name=name)


def check_job_id(subject: RayManifest, client: Client, namespace: str) -> Iterator[Finding]:
    job_id, target = subject.job["jobId"], subject.job.at("clusterSelector", CLUSTER_KEY)
    for other in client.list(kinds.RAY_JOB, namespace) if job_id and target else ():
        same_cluster = dig(other, "spec", "clusterSelector", CLUSTER_KEY) == target.value
        if same_cluster and (dig(other, "spec", "jobId") or dig(other, "status", "jobId")) == job_id.value:
            message = _(
                "The job “%(other)s” has used this id on that cluster. Its log would be shown, and nothing run."
            )
            fix = _("Leave the id to the operator.")
            yield job_id.warning("name-clash", message, fix, job_id.remove(), other=other["metadata"]["name"])
            return


def check_names(subject: RayManifest, find: Find) -> Iterator[Finding]:
    """What the operator makes is named after the object, and it takes over whatever has that name already."""
    name, place, fix = subject.manifest.name, subject.root.at("metadata", "name"), _("Choose another name.")
    if wanted := head_service_name(subject):
        namesakes = (find(kind, name) for kind in (kinds.RAY_CLUSTER, kinds.RAY_SERVICE, kinds.RAY_JOB))
        others = (_subject_of(item, subject) for item in namesakes if item and item["kind"] != subject.kind)
        if rival := next((item for item in others if head_service_name(item) == wanted), None):
            yield service_clash(subject, str(rival.manifest))
        elif _is_anothers(find(kinds.SERVICE, wanted), subject):
            message = _("The operator needs the name %(name)s for the head's Service, and another Service has it.")
            yield place.error("name-clash", message, fix, name=wanted)
    if subject.job and subject.mode == "K8sJobMode" and _is_anothers(find(kinds.JOB, name), subject):
        message = _("A Kubernetes Job has this name. The operator would take it for the submitter, and submit nothing.")
        yield place.error("name-clash", message, fix)


def _subject_of(obj: Object, beside: RayManifest) -> RayManifest:
    return RayManifest(Manifest(obj, Document(obj)), beside.kuberay)


def _is_anothers(obj: Object | None, subject: RayManifest) -> bool:
    """Not what a deleted namesake left, which is on its way out, nor a head Service that was made ready for it."""
    if obj is None or dig(obj, "metadata", "labels", CLUSTER_KEY) == subject.manifest.name:
        return False
    owners = {(owner["kind"], owner["name"]) for owner in dig(obj, "metadata", "ownerReferences", default=[])}
    return (subject.kind, subject.manifest.name) not in owners
