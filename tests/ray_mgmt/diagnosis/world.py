"""Objects as an operator and a kubelet leave them, and their diagnosis after the mirror has trimmed them."""

import itertools
from datetime import UTC, datetime, timedelta

from console.clusters.models import Cluster
from console.kube.objects import merged
from console.mirror.changes import ChangeSet
from console.mirror.models import MirroredObject
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.sealed import Sealed
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.diagnosis.operator_log import LoggedErrors
from ray_mgmt.diagnosis.operators import Operators, installed_operators
from ray_mgmt.diagnosis.queries import findings_of
from ray_mgmt.diagnosis.rounds import Round
from tests.ray_mgmt.samples import cluster_spec, owned_by, pod_spec

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
_numbers = itertools.count()


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def thing(kind, name, *, age=600, owner=None, namespace="a", **content):
    metadata = {
        "name": name,
        "namespace": namespace,
        "uid": f"{kind}-{namespace}-{name}",
        "creationTimestamp": ago(age),
    }
    metadata |= owned_by(owner) if owner else {}
    return merged({"apiVersion": "v1", "kind": kind, "metadata": metadata}, content)


def job(state="Initializing", outcome="", *, name="train", spec=None, namespace="a", **status):
    status = {"jobDeploymentStatus": state, "jobStatus": outcome, "rayClusterName": "ray", "jobId": "j-1"} | status
    return thing("RayJob", name, namespace=namespace, spec=spec or {"rayClusterSpec": cluster_spec()}, status=status)


def cluster(*groups, owner=None, spec=None, **status):
    spec = (
        cluster_spec(pod_spec({"resources": {"limits": {"cpu": "2"}}}))
        | {"workerGroupSpecs": list(groups)}
        | (spec or {})
    )
    return thing("RayCluster", "ray", owner=owner, spec=spec, status=status)


def group(replicas=0, limits=None, **fields):
    template = {"spec": pod_spec({"resources": {"limits": {"cpu": "1"} | (limits or {})}})}
    return {"groupName": "w", "replicas": replicas, "numOfHosts": 1, "template": template} | fields


CLUSTER = cluster()
READY = {"state": "ready", "head": {"podName": "head"}}


def running(since=500):
    return {"running": {"startedAt": ago(since)}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code, reason="Error", since=10):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": ago(since + 20), "finishedAt": ago(since)}}


def pod(state=None, *, role="head", ready=None, last=None, owner=CLUSTER, age=550, status=None, **content):
    """Running and ready, unless a state is given."""
    ready, state = state is None if ready is None else ready, state or running()
    container = {"name": "ray", "image": "ray:9", "ready": ready, "state": state, "lastState": last or {}}
    usual = {
        "phase": "Pending" if "waiting" in state and not last else "Running",
        "podIP": f"10.0.0.{len(role)}",
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": ago(400)}],
        "containerStatuses": [container | {"restartCount": int(bool(last))}],
    }
    labels = {"ray.io/node-type": role, "ray.io/group": "headgroup" if role == "head" else "w"} if role else {}
    base = {"metadata": {"labels": labels}, "spec": pod_spec(nodeName="node"), "status": usual | (status or {})}
    return thing("Pod", role or "submitter", age=age, owner=owner, **merged(base, content))


def unscheduled(message, age=550, reason="Unschedulable", **spec):
    conditions = [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}] if message else []
    status = {"phase": "Pending", "conditions": conditions, "containerStatuses": []}
    return pod(ready=False, age=age, status=status, spec={"nodeName": ""} | spec)


def event(about, reason, message="", *, age=5, type="Warning"):
    involved = {"kind": about["kind"], "name": about["metadata"]["name"], "uid": about["metadata"]["uid"]}
    said = {"reason": reason, "message": message, "type": type, "lastTimestamp": ago(age)}
    return thing("Event", f"event-{next(_numbers):05}", involvedObject=involved, **said)


def operator(ready=1, name="kuberay-operator", image="quay.io/kuberay/operator:v1.5.1", state=None):
    """Its Deployment and its pod."""
    template = {"spec": {"containers": [{"name": "ray", "image": image}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    status = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": ready, "availableReplicas": ready}
    its_pod = pod(state, role="", owner=None, namespace="system", ready=bool(ready), metadata={"labels": {"app": name}})
    return [thing("Deployment", name, namespace="system", spec=spec, status=status), its_pod]


class ByType(dict):
    """Answers each question by its class."""

    def get(self, question):
        return super().get(type(question))

    def __contains__(self, question):
        return super().__contains__(type(question))


class World:
    def __init__(self):
        self.cluster = Cluster.objects.create(name="test", credentials=Sealed.of({}))
        self.log = LoggedErrors()
        self.operators = Operators()

    def put(self, *objects):
        for item in objects:
            Store(self.cluster.pk, WATCHED[item["kind"]]).save([item])

    def remove(self, *objects):
        MirroredObject.objects.filter(uid__in=[item["metadata"]["uid"] for item in objects]).delete()

    def look(self, answers=None, scope=None):
        self.operators = self.operators.refreshed(installed_operators(self.cluster), NOW)
        self.operators.logged_errors.update(dict.fromkeys(self.operators.logged_errors, self.log))
        return Round(self.cluster, scope or ChangeSet.everything(), self.operators, ByType(answers or {}), NOW).run()

    def row(self, item):
        return MirroredObject.objects.get(uid=item["metadata"]["uid"])

    def findings(self, item, **options):
        return findings_of(RelatedObjects(self.cluster, self.row(item)), **options)

    def diagnose(self, subject, *others, answers=None):
        self.put(subject, *others)
        self.look(answers)
        return self.findings(subject)

    def codes(self, *objects, answers=None):
        return [finding.code for finding in self.diagnose(*objects, answers=answers)]
