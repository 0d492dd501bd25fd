"""Places in line, findings and runs, from objects as Kueue, Volcano and KubeRay write them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.kube import kinds
from console.kube.objects import merged
from console.mirror.models import MirroredObject, Sync
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.core.kueue import QUEUE_NAME_LABEL
from ray_mgmt.diagnosis.queries import findings_by_uid
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.ray_jobs import RayJobRecorder
from ray_mgmt.queues.kueue_messages import can_never_fit, shortfall
from ray_mgmt.queues.lines import positions_of
from ray_mgmt.queues.statuses import correct_rows
from ray_mgmt.usage.models import FOREVER, Span
from tests.console.accounts.routes.walking import Caller
from tests.console.conftest import cluster  # noqa: F401
from tests.support.cast import make_cast
from tests.support.kueue import queued_job

NOW = timezone.now().replace(microsecond=0)
HEAD = "couldn't assign flavors to pod set head: "
SHORT = "insufficient unused quota for {} in flavor {}, {} more needed"
TOO_BIG = "insufficient quota for cpu in flavor a, previously considered podsets requests (0) + current podset request"
PREEMPTED = "Preempted to accommodate a workload (UID: x, JobUID: urgent) due to prioritization in the ClusterQueue"


def ago(minutes):
    return (NOW - timedelta(minutes=minutes)).isoformat()


def said(kind, status, minutes=0, **more):
    return {"type": kind, "status": status, "lastTransitionTime": ago(minutes), **more}


class Mirror:
    """An object's UID is its name."""

    def __init__(self, cluster):  # noqa: F811
        self.cluster, self.recorder = cluster, RayJobRecorder(cluster)
        live = (Sync(cluster=cluster, kind=kind, state="live", since=NOW) for kind in WATCHED)
        Sync.objects.bulk_create(live, ignore_conflicts=True)

    def save(self, kind, name, namespace="", *, age=30, owner="", **content):
        metadata = {"name": name, "uid": name, "creationTimestamp": ago(age), "namespace": namespace}
        metadata["ownerReferences"] = [{"uid": owner, "controller": True}] if owner else []
        Store(self.cluster.pk, WATCHED[kind.name]).save([merged({"kind": kind.name, "metadata": metadata}, content)])
        correct_rows(self.cluster.pk, [owner])
        for batch in self.recorder.changed(moved={owner}):
            self.recorder.record(batch)

    def job(self, name, phase="Suspended", *, namespace="team-a", queue="default", suspend=True, started=20, **status):
        spec = queued_job(namespace, name)["spec"] | {"suspend": suspend}
        metadata = {"labels": {QUEUE_NAME_LABEL: queue} if queue else {}}
        status |= {"jobDeploymentStatus": phase, "startTime": ago(started)}
        self.save(kinds.RAY_JOB, name, namespace, metadata=metadata, spec=spec, status=status)

    def workload(self, job, *conditions, namespace="team-a", age=30, cpu="1", **spec):
        template = {"spec": {"containers": [{"name": "ray", "resources": {"requests": {"cpu": cpu}}}]}}
        spec |= {"queueName": "default", "podSets": [{"template": template}]}
        status = {"conditions": list(conditions)}
        self.save(kinds.KUEUE_WORKLOAD, f"of-{job}", namespace, age=age, owner=job, spec=spec, status=status)

    def kueue(self, *namespaces, **spec):
        self.save(kinds.CLUSTER_QUEUE, "shared", spec=spec, status={"conditions": [said("Active", "True")]})
        for namespace in namespaces:
            more = {"metadata": {"uid": namespace}, "spec": {"clusterQueue": "shared"}}
            self.save(kinds.LOCAL_QUEUE, "default", namespace, **more)

    def pod_group(self, job, phase, message="pod group is not ready", *, cpu="1", age=30, **spec):
        spec |= {"minMember": 1, "minResources": {"cpu": cpu}, "queue": "night"}
        conditions = [said("Unschedulable", "True", reason="NotEnoughResources", message=message)] if message else []
        status = {"phase": phase, "conditions": conditions}
        self.save(kinds.VOLCANO_POD_GROUP, f"of-{job}", "team-a", age=age, owner=job, spec=spec, status=status)

    @property
    def jobs(self):
        return list(MirroredObject.objects.filter(kind="RayJob").order_by("uid"))

    @property
    def codes(self):
        return {uid: found[0].code for uid, found in findings_by_uid(self.jobs, lambda namespace: False).items()}


@pytest.fixture
def mirror(cluster):  # noqa: F811
    return Mirror(cluster)


def runs():
    return list(JobRun.objects.order_by("attempt").values_list("status", flat=True))


def is_counted_as_waiting():
    return Span.objects.filter(waiting=1, end=FOREVER).exists()


@pytest.mark.parametrize(
    ("message", "lacks", "never"),
    [
        ("", {}, False),
        (f"{HEAD}{SHORT.format('cpu', 'a', '500m')}; {HEAD}{SHORT.format('cpu', 'a', 1)}", {"cpu": 1}, False),
        (f"{HEAD}{SHORT.format('cpu', 'a', 3)}, {SHORT.format('cpu', 'b', 2)}", {"cpu": 2}, False),
        (f"{HEAD}{TOO_BIG}, {SHORT.format('memory', 'a', '1Ki')}", {"memory": 1024}, True),
        (f"{HEAD}{TOO_BIG}, {SHORT.format('cpu', 'b', 1)}", {"cpu": 1}, False),
        (f"{HEAD}flavor a doesn't match node affinity", {}, True),
        (f"{HEAD}resource amd.com/gpu unavailable in ClusterQueue", {}, True),
    ],
)
def test_kueues_words_are_read(message, lacks, never):
    assert (shortfall(message), can_never_fit(message)) == (lacks, never)


def test_the_line_is_the_whole_cluster_queues_in_kueues_order(mirror):
    mirror.kueue("team-a", "team-b", queueingStrategy="StrictFIFO")
    for name, namespace, conditions, more in [
        ("urgent", "team-a", [], {"priority": 100, "age": 1}),
        ("preempted", "team-b", [said("Evicted", "True", reason="Preempted")], {"age": 9}),
        ("plain", "team-a", [], {"age": 8}),
        ("timed-out", "team-a", [said("Evicted", "True", 2, reason="PodsReadyTimeout")], {"age": 10}),
        ("paused", "team-a", [], {"active": False}),
    ]:
        mirror.job(name, namespace=namespace)
        mirror.workload(name, *conditions, namespace=namespace, **more)

    assert positions_of(mirror.jobs) == {"urgent": 1, "preempted": 2, "plain": 3, "timed-out": 4}
    assert (mirror.codes, runs()) == ({}, [])

    mirror.workload("urgent", said("QuotaReserved", "False", message=HEAD + TOO_BIG), priority=100, cpu="9")
    mirror.job("unseen")
    blocked = dict.fromkeys(["preempted", "plain", "timed-out"], "queue-blocked")
    assert mirror.codes == blocked | {"urgent": "queue-never-fits", "unseen": "queue-silent"}


def test_only_a_job_in_line_is_queued(mirror):
    mirror.job("train")
    assert (mirror.jobs[0].status, is_counted_as_waiting()) == ("queued", True)
    mirror.workload("train", active=False)
    assert (mirror.jobs[0].status, is_counted_as_waiting()) == ("suspended", False)
    mirror.job("train", message="written again")
    assert (mirror.jobs[0].status, is_counted_as_waiting()) == ("suspended", False)
    mirror.workload("train")
    assert (mirror.jobs[0].status, is_counted_as_waiting()) == ("queued", True)

    Sync.objects.filter(kind="Workload").update(state="absent")
    mirror.job("train")
    assert mirror.jobs[0].status == "suspended"


@pytest.mark.parametrize("heard", ["first", "late", "after it started again"])
def test_a_preempted_run_is_known_whenever_its_workload_is_heard_of(mirror, heard):
    mirror.job("urgent")
    for phase, suspend in [("", True), ("Initializing", True), ("Suspending", False), ("", False)]:
        mirror.job("train", phase, suspend=suspend)
    assert runs() == []
    mirror.job("train", "Running", suspend=False, started=10, jobStatus="RUNNING")

    if heard == "first":
        mirror.workload("train", said("Preempted", "True", 5, message=PREEMPTED))
    if heard == "after it started again":
        mirror.workload("train", said("Preempted", "False", 3, message=f"Previously: {PREEMPTED}"))
    else:
        mirror.job("train", "Suspending", started=10)
        mirror.workload("train", said("Preempted", "True", 5, message=PREEMPTED))
        mirror.job("train", "Suspended", suspend=False, started=10)
        mirror.workload("train", said("Preempted", "False", 3, message=f"Previously: {PREEMPTED}"))
    mirror.job("train", "Initializing", suspend=False, started=3)
    mirror.job("train", "Suspending", started=3)

    assert runs() == ["preempted", "suspended"]
    first = JobRun.objects.get(attempt=1)
    assert (first.preemption["name"], first.started_at.isoformat()) == ("urgent", ago(10))


def test_a_job_waits_while_volcano_keeps_its_pod_group_from_the_nodes(mirror):
    mirror.save(kinds.VOLCANO_QUEUE, "night", spec={"capability": {"cpu": "2"}}, status={"state": "Open"})
    mirror.job("train", "Initializing", queue="", suspend=False)
    for phase in ("Pending", "Inqueue"):
        mirror.pod_group("train", phase)
        assert (mirror.jobs[0].status, runs(), mirror.codes, is_counted_as_waiting()) == ("queued", [], {}, True)

    mirror.save(kinds.PRIORITY_CLASS, "vip", value=10)
    for name, more in {"vip-job": {"priorityClassName": "vip", "message": ""}, "huge": {"cpu": "3"}}.items():
        mirror.job(name, "Initializing", queue="", suspend=False)
        mirror.pod_group(name, "Pending", age=1, **more)
    assert positions_of(mirror.jobs) == {"vip-job": 1, "train": 2, "huge": 3}
    assert mirror.codes == {"vip-job": "queue-silent", "huge": "queue-never-fits"}

    mirror.pod_group("train", "Inqueue", "pod group is not ready. Origin reason is head: 0/1 nodes are unavailable")
    assert (mirror.jobs[1].status, runs()) == ("starting", ["starting"])
    assert JobRun.objects.get().started_at >= NOW


def test_those_ahead_in_other_namespaces_are_counted_apart(mirror):
    make_cast(mirror.cluster.name)
    mirror.kueue("team-a", "team-b")
    for name, namespace, age in [("ours", "team-a", 9), ("theirs", "team-b", 8), ("last", "team-a", 7)]:
        mirror.job(name, namespace=namespace)
        mirror.workload(name, namespace=namespace, age=age)

    page = Caller("developer").browser.get(f"/clusters/{mirror.cluster.name}/namespaces/team-a/rayjobs/last/").text

    ahead = page.partition('<tbody id="ahead">')[2].partition("</tbody>")[0]
    assert ("ours" in ahead, "theirs" in page, "more" in ahead) == (True, False, False)
    assert "1 in namespaces where you have no role" in ahead
    assert "includes its submitter" in page
