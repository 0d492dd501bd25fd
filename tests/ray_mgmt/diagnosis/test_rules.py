import pytest

from console.kube.objects import merged
from console.mirror.pod_findings import pod_findings
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.diagnosis.operators import WatchedNamespaces
from ray_mgmt.diagnosis.probes import LogEnd, NextExit
from ray_mgmt.service_revisions import follower as revisions
from tests.ray_mgmt.diagnosis.world import (
    CLUSTER,
    READY,
    ago,
    cluster,
    ended,
    event,
    group,
    job,
    operator,
    pod,
    running,
    thing,
    waiting,
)

JOB = job()
OWN, SUBMITTER_JOB = cluster(owner=JOB), thing("Job", "train", owner=JOB, age=100)
ON_SHARED = {"clusterSelector": {"ray.io/cluster": "ray"}}
UNTOUCHED = thing("RayCluster", "ray", spec={})
BAD_TYPE = 'Service "s" is invalid: spec.type: Unsupported value: "headService": supported values'
QUOTA = 'pods "p" is forbidden: exceeded quota: team, requested: cpu=2'
NO_IMAGE = pod(waiting("ImagePullBackOff", "not found"))
KILLED = "Deleted worker Pod a/w-1; Pod status: Failed; Pod restart policy: Never; {ExitCode:137,Reason:OOMKilled,"
EXITED = "Deleted head Pod a/h-1; Pod status: Failed; Pod restart policy: Always; {ExitCode:1,Reason:Error,"


def deleting(item, since, finalizer="ray.io/gcs-ft-redis-cleanup-finalizer"):
    return merged(item, {"metadata": {"deletionTimestamp": ago(since), "finalizers": [finalizer]}})


def edited(item, since):
    return merged(
        item, {"metadata": {"managedFields": [{"time": ago(since)}, {"time": ago(0), "subresource": "status"}]}}
    )


def service(**applications):
    status = {
        "serviceStatus": "Running",
        "activeServiceStatus": {"rayClusterName": "ray", "applicationStatuses": applications},
    }
    return thing("RayService", "web", spec={}, status=status)


def submitter(state, age=100):
    return pod(state, role="", owner=SUBMITTER_JOB, age=age)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (QUOTA, "quota-exceeded"),
        ('pods "p" is forbidden: failed quota: team: must specify limits.cpu', "quota-exceeded"),
        ('pods "p" is forbidden: maximum memory usage per Container is 1Gi', "limit-range"),
        ('pods "p" is forbidden: violates PodSecurity "restricted:latest"', "pod-security"),
        (
            "forbidden: the string value of PreemptionPolicy (Never) must not be provided in pod spec",
            "preemption-policy",
        ),
        ('error looking up service account a/x: serviceaccount "x" not found', "missing-reference"),
        ('admission webhook "kyverno" denied the request', "admission-denied"),
        ('failed calling webhook "mpod.kb.io": connection refused', "webhook-down"),
        ('Pod "p" is invalid: spec.containers[0].name: Required value', "creation-refused"),
        ("something never seen before", "warning-event"),
    ],
)
def test_a_refused_head_is_explained_on_the_job(world, message, code):
    [finding] = world.diagnose(JOB, OWN, event(OWN, "FailedToCreateHeadPod", message))
    assert (finding.code, finding.object) == (code, "RayCluster/ray")
    assert message in finding.evidence
    assert world.codes(JOB, pod(waiting("ContainerCreating"))) == []


@pytest.mark.parametrize(
    ("objects", "codes"),
    [
        ([JOB, OWN, event(OWN, "FailedToCreateService", BAD_TYPE)], ["service-type"]),
        ([JOB, OWN, event(OWN, "FailedToCreateService", BAD_TYPE, age=580), pod()], []),
        ([JOB, OWN, event(JOB, "FailedToCreateService", 'services "s" already exists')], []),
        ([cluster(conditions=[{"type": "ReplicaFailure", "status": "True", "message": QUOTA}])], ["quota-exceeded"]),
        (
            [cluster(desiredWorkerReplicas=1), pod(), event(CLUSTER, "FailedToCreateWorkerPod", QUOTA)],
            ["quota-exceeded"],
        ),
        ([job("Running"), OWN, pod(), SUBMITTER_JOB, event(SUBMITTER_JOB, "FailedCreate", QUOTA)], ["quota-exceeded"]),
        ([job("Running"), OWN, pod(), SUBMITTER_JOB, submitter(waiting("ErrImagePull"))], ["image-pull"]),
        ([job(spec=ON_SHARED)], ["cluster-missing"]),
        ([job(spec=ON_SHARED), cluster(spec={"suspend": True})], ["cluster-suspended"]),
        ([job(spec=ON_SHARED), CLUSTER, NO_IMAGE], ["image-pull"]),
        ([job(spec=ON_SHARED), CLUSTER, pod(), event(JOB, "RayClusterNotFound", "is not found")], []),
        ([job("Waiting"), OWN, pod()], ["awaiting-submission"]),
        ([job("Complete", "SUCCEEDED"), OWN, NO_IMAGE], []),
        ([edited(cluster(**READY), 50), pod(), event(CLUSTER, "InvalidRayClusterSpec")], ["invalid-spec"]),
        ([edited(cluster(**READY), 2), pod(), event(CLUSTER, "InvalidRayClusterSpec")], []),
        ([cluster(**READY), pod(), event(CLUSTER, "DeletedWorkerPod", KILLED, type="Normal")], ["out-of-memory"]),
        ([cluster(**READY), pod(), event(CLUSTER, "DeletedWorkerPod", KILLED, type="Normal", age=900)], []),
        ([CLUSTER, pod(), event(CLUSTER, "DeletedWorkerPod", KILLED.replace("OOMKilled", "Error"), type="Normal")], []),
        ([CLUSTER, pod(), event(CLUSTER, "DeletedHeadPod", EXITED, type="Normal")], []),
        ([CLUSTER, pod(), *(event(CLUSTER, "DeletedHeadPod", EXITED, type="Normal") for _ in "12")], ["crash-loop"]),
        ([cluster({"groupName": "w", "replicas": 1}, **READY), pod()], ["crds-outdated"]),
        ([cluster(group(1)), pod()], []),
        ([deleting(CLUSTER, 9), event(CLUSTER, "FailedToCreateRedisCleanupJob", "denied")], ["redis-cleanup-refused"]),
        ([deleting(CLUSTER, 90, "example.com/hold")], ["deletion-held"]),
        ([deleting(CLUSTER, 9), pod()], []),
        (
            [job("Running", "RUNNING"), OWN, pod(last=ended(137, "OOMKilled")), SUBMITTER_JOB, submitter(running())],
            ["head-lost", "out-of-memory"],
        ),
        ([job("Running", "RUNNING"), OWN, pod(age=20), SUBMITTER_JOB, submitter(running())], ["head-lost"]),
        ([job("Running", "RUNNING"), OWN, pod(), SUBMITTER_JOB, submitter(ended(1))], []),
        (
            [job("Failed", "RUNNING", reason="AppFailed", message="Submitter completed but Ray job not found")],
            ["head-lost"],
        ),
        ([job("ValidationFailed", message="no")], ["invalid-spec"]),
        ([job("Failed", reason="Novel", message="why")], ["job-failed"]),
        ([service(app={"status": "UNHEALTHY", "message": "odd"})], ["serve-failed"]),
        (
            [service(app={"status": "DEPLOY_FAILED", "message": "ModuleNotFoundError: No module named 'x'"})],
            ["missing-module"],
        ),
        ([service(app={"status": "DEPLOYING"})], []),
        (
            [service(), event(service(), "FailedToUpdateServeApplications", "UpdateDeployments fail: 400 Bad")],
            ["serve-config"],
        ),
        ([service(), event(service(), "FailedToUpdateServeApplications", "connection refused")], []),
        ([UNTOUCHED], ["operator-silent"]),
        ([merged(UNTOUCHED, {"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}})], ["managed-elsewhere"]),
    ],
)
def test_causes(world, objects, codes):
    assert world.codes(*objects, *operator()) == codes


@pytest.mark.parametrize(
    ("objects", "scope", "codes"),
    [
        ([UNTOUCHED], None, ["operator-missing"]),
        ([thing("RayCluster", "ray", age=1)], None, []),
        ([cluster(**READY), pod()], None, []),
        ([deleting(JOB, 9, "ray.io/rayjob-finalizer")], None, ["operator-missing"]),
        ([cluster(**READY), pod(), *operator(ready=0)], None, ["operator-down"]),
        ([JOB, *operator(ready=0, name="renamed")], None, ["operator-down"]),
        ([UNTOUCHED, *operator()], ["b", "c"], ["operator-not-watching"]),
        ([JOB, *operator()], ["a", "c"], []),
    ],
)
def test_an_operator_that_is_not_there_for_it(world, objects, scope, codes):
    assert world.codes(*objects, answers={WatchedNamespaces: scope}) == codes


def test_an_operators_removal_is_told_until_it_is_back(world):
    assert world.codes(JOB, *operator()) == []
    world.remove(*operator())
    assert world.codes(JOB) == ["operator-missing"]
    world.operators = type(world.operators)()
    assert world.codes(JOB) == ["operator-missing"]
    assert world.codes(JOB, *operator()) == []


def test_ready_is_not_believed_against_the_pods(world):
    sticky = cluster(group(1), **READY, desiredWorkerReplicas=1, readyWorkerReplicas=1)
    worker, seen = pod(role="worker"), []
    world.put(sticky, pod(), worker)
    for change, item in [(world.remove, worker), (world.put, worker), (world.remove, pod()), (world.put, pod())]:
        change(item)
        assert [(touch.namespace, touch.effect) for touch in world.look().changed["RayCluster"]] == [("a", "status")]
        seen.append((world.row(sticky).status, [finding.code for finding in world.findings(sticky)]))
    assert seen == [("degraded", []), ("ready", []), ("degraded", ["head-missing"]), ("ready", [])]


def test_a_head_that_is_being_replaced_does_not_fail_a_services_revision(world):
    world.put(sticky := cluster(**READY))
    world.look()
    world.look()

    assert [finding.code for finding in world.findings(sticky)] == ["head-missing"]
    row = world.row(sticky)
    assert revisions._causes(RelatedObjects(world.cluster, row), row.name, []) == [[], []]


def test_a_pod_that_is_replaced_as_soon_as_it_fails_is_explained_by_the_next_ones_log(world):
    said = (
        "(combined from similar events): Deleted head Pod a/h; Pod status: Failed; {ExitCode:2,Signal:0,Reason:Error,"
    )
    deleted, answers = event(CLUSTER, "DeletedHeadPod", said, type="Normal"), {NextExit: "Error: No such option: --x"}
    assert world.codes(CLUSTER, deleted, pod(waiting("ContainerCreating"))) == ["crash-loop"]
    world.remove(deleted)
    assert world.codes(CLUSTER, pod(ended(2)), answers=answers) == ["ray-start-refused"]
    assert world.codes(cluster(**READY), pod(), answers=answers) == []


def test_a_rejection_outlives_its_event_until_the_object_is_edited(world):
    rejection = event(UNTOUCHED, "InvalidRayClusterSpec", "no container")
    assert world.codes(edited(UNTOUCHED, 600), rejection, *operator()) == ["invalid-spec"]
    world.remove(rejection)
    assert world.codes(edited(UNTOUCHED, 600)) == ["invalid-spec"]
    assert world.codes(edited(CLUSTER, 1), pod()) == []


def test_what_held_a_job_up_is_still_told_once_its_cluster_is_gone(world):
    assert world.codes(JOB, OWN, NO_IMAGE) == ["image-pull"]
    world.remove(OWN, NO_IMAGE)
    world.look()
    late = job("Failed", reason="DeadlineExceeded", spec={"activeDeadlineSeconds": 30})
    world.put(late)
    at_once = world.findings(late)
    assert [finding.code for finding in at_once] == ["image-pull", "deadline-exceeded"]
    assert "30 seconds" in at_once[1].message
    assert world.diagnose(late) == world.diagnose(late) == at_once


def test_a_failed_jobs_log_is_read_once_and_what_it_said_is_kept(world):
    failed = job("Failed", "FAILED", reason="AppFailed", message="Job entrypoint command failed with exit code 1\nx")
    its_own = [OWN, SUBMITTER_JOB, submitter(ended(0))]
    world.put(failed, *its_own)
    assert [type(question) for asked in world.look().asked.values() for question in asked] == [LogEnd]
    world.look({LogEnd: 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7'})
    world.remove(*its_own)
    assert not world.look().asked
    assert "KeyError: 7" in world.findings(failed)[0].message


def test_a_failed_submission_shows_the_submitters_log(world):
    failed = job("Failed", reason="SubmissionFailed", message="BackoffLimitExceeded")
    [finding] = world.diagnose(failed, SUBMITTER_JOB, submitter(ended(1)), answers={LogEnd: "cannot connect"})
    assert (finding.code, finding.evidence) == ("submission-failed", "BackoffLimitExceeded\ncannot connect")


@pytest.mark.parametrize(
    ("name", "log", "code"),
    [
        ("koordlet", "F0101 Unable to run the pleg: /kubepods.slice: no such file or directory", "cgroup-root"),
        ("koordlet", "panic: runtime error: index out of range", "no-cpu-topology"),
        (
            "koord-scheduler",
            'csidrivers.storage.k8s.io is forbidden: User "s" cannot list resource "csidrivers"',
            "addon-forbidden",
        ),
        ("kuberay-operator", 'no matches for kind "RayCluster" in version "ray.io/v1"', "crds-outdated"),
        ("koord-scheduler", "panic: something else", "crash-loop"),
    ],
)
def test_an_addons_pod_is_explained_by_its_log(world, name, log, code):
    deployment, its_pod = operator(ready=0, name=name, image="x", state=waiting("CrashLoopBackOff"))
    its_pod["spec"]["containers"][0]["name"] = name
    its_pod["status"]["containerStatuses"][0] |= {"name": name, "lastState": ended(2)}
    world.put(deployment, its_pod, thing("Node", "node", metadata={"labels": {"kubernetes.io/arch": "arm64"}}))
    world.look({LogEnd: log})
    assert [finding.code for finding in pod_findings([world.row(its_pod)])] == [code]


@pytest.mark.parametrize(
    ("state", "outcome", "severities"),
    [("Initializing", "", ["error"]), ("Running", "", []), ("Running", "RUNNING", ["warning"])],
)
def test_a_shared_clusters_broken_worker_is_an_error_only_while_it_holds_the_job_back(
    world, state, outcome, severities
):
    worker = pod(waiting("ImagePullBackOff", "not found"), role="worker")
    found = world.diagnose(job(state, outcome, spec=ON_SHARED), CLUSTER, pod(), worker)
    assert [finding.severity for finding in found] == severities


PULL_SECRET = {"imagePullSecrets": [{"name": "registry"}]}


@pytest.mark.parametrize(
    ("heads", "submitters", "is_told"), [(PULL_SECRET, {}, True), (PULL_SECRET, PULL_SECRET, False), ({}, {}, False)]
)
def test_a_submitter_does_not_get_the_heads_pull_secret(world, heads, submitters, is_told):
    head = {"headGroupSpec": {"template": {"spec": {"containers": [{"name": "ray", "image": "ray:9"}], **heads}}}}
    subject = job("Running", spec={"rayClusterSpec": head, "submitterPodTemplate": {"spec": submitters}})
    denied = submitter(waiting("ErrImagePull", "pull access denied"))
    [finding] = world.diagnose(subject, cluster(owner=JOB, spec=head), pod(), SUBMITTER_JOB, denied)
    assert (finding.code, "which the head has pulled" in finding.message) == ("image-pull", is_told)
