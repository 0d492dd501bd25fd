"""From a request to objects and back, and what a review says."""

import pytest

from console.web.forms.serializers import findings_of
from ray_mgmt.core.kueue import WorkloadSummary
from ray_mgmt.quotas import objects, review
from ray_mgmt.quotas.enforcers import Enforcers
from ray_mgmt.quotas.quota import Quota, canonical
from ray_mgmt.quotas.serializers import QuotaChange

MODELS = "nvidia.com/gpu 2 gpu/model=A100\nnvidia.com/gpu 8 gpu/model=T4"


def quota(**values):
    return Quota.read(QuotaChange.checked(values).validated_data)


def named(*found):
    return {obj["metadata"]["name"]: obj for obj in found if obj}


def holding(wanted, *others, reserved=None):
    """A namespace whose quota is a queue. `others` are someone else's ResourceQuotas."""
    resources = [{"name": name, "total": total} for name, total in (reserved or {}).items()]
    status = {"flavorsReservation": [{"name": objects.DEFAULT_FLAVOR, "resources": resources}]}
    return Enforcers(
        "a",
        True,
        named(objects.resource_quota("a", wanted, None, queued=True), *others),
        named(objects.local_queue("a") | {"status": status}),
        named(objects.cluster_queue("a", wanted, ())),
        named(*objects.resource_flavors(wanted)),
    )


def hard(name, keys):
    return {"metadata": {"name": name}, "spec": {"hard": keys}}


def entries(wanted, resources=()):
    return {entry["name"]: entry for _, entry in objects.quota_entries(objects.cluster_queue("a", wanted, resources))}


def codes(findings):
    return [finding.code for finding in findings]


@pytest.mark.parametrize(
    "values",
    [
        {"cpu": "500m"},
        {"gpus": 0, "borrow": True},
        {"memory": "1.5Gi", "storage": "2T", "pods": 1000, "preemption": True, "overtaking": True},
        {"cpu": 4, "pods": 3, "lend": True, "take_back": True},
        {"gpu_kinds": f"{MODELS}\namd.com/gpu: 1\nnvidia.com/mig-1g.10gb 7", "lend": True, "borrow": True},
    ],
)
def test_a_queue_reads_back_as_it_was_stated(values):
    now = holding(quota(**values))

    assert now.quota == quota(**values)
    assert review.changes(now, now.quota, review.Work()) == []


@pytest.mark.parametrize(
    ("resource", "given", "written"),
    [
        ("cpu", "500m", "0.5"),
        ("pods", "1k", "1000"),
        ("memory", "1024Mi", "1Gi"),
        ("memory", "1.5Gi", "1536Mi"),
        ("requests.storage", "2000G", "2T"),
        ("memory", "0", "0"),
    ],
)
def test_an_amount_has_one_spelling(resource, given, written):
    assert canonical(resource, given) == written


def test_by_default_nothing_is_shared_preempted_or_overtaken():
    spec = objects.cluster_queue("a", quota(cpu=4), ())["spec"]

    assert (spec["cohortName"], spec["queueingStrategy"]) == (None, "StrictFIFO")
    assert set(spec["preemption"].values()) == {"Never"}
    assert spec["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "a"}}


def test_what_has_no_limit_is_covered_but_never_lent():
    found = entries(quota(cpu=4, pods=9, lend=True), ["rdma/hca"])

    assert {"memory", "ephemeral-storage", "nvidia.com/gpu", "kubernetes.io/mid-memory", "rdma/hca"} < found.keys()
    assert [name for name, entry in found.items() if entry.get("lendingLimit") != "0"] == ["cpu"]
    assert {entry["borrowingLimit"] for entry in found.values()} == {"0"}


def test_odd_resources_never_push_out_a_limit_or_pass_what_kueue_takes():
    found = entries(quota(cpu=4), [f"odd.io/r{number}" for number in range(100)])

    assert (len(found), found["cpu"]["nominalQuota"]) == (64, "4")


def test_a_resource_quota_adds_up_models_and_keeps_keys_of_others():
    present = hard("raydeck", {"requests.cpu": "8", "requests.amd.com/gpu": "1", "count/secrets": "5"})
    wanted = quota(gpu_kinds=MODELS, storage="1Ti")
    kept = {"count/secrets": "5", "requests.storage": "1Ti"}

    assert objects.resource_quota("a", wanted, present, queued=True)["spec"]["hard"] == kept
    assert objects.resource_quota("a", wanted, present, queued=False)["spec"]["hard"] == kept | {
        "requests.nvidia.com/gpu": "10"
    }


@pytest.mark.parametrize(
    ("values", "field", "said"),
    [
        ({"gpu": 1}, "gpu", "Did you mean: gpus"),
        ({"gpu_kinds": "amd.com/gpu"}, "gpu_kinds", "a resource and a number"),
        ({"gpu_kinds": "cpu 4"}, "gpu_kinds[0].resource", "as nodes name it"),
        ({"gpu_kinds": "kubernetes.io/batch-cpu 4"}, "gpu_kinds[0].resource", "as nodes name it"),
        ({"gpu_kinds": "amd.com/gpu -1"}, "gpu_kinds[0].count", "greater than or equal to 0"),
        ({"gpu_kinds": "amd.com/gpu 1 MI300"}, "gpu_kinds[0].node_label", "key=value"),
        ({"gpu_kinds": "amd.com/gpu 1\namd.com/gpu 2"}, "gpu_kinds", "given twice"),
        ({"gpu_kinds": "nvidia.com/gpu 1"}, "gpu_kinds", "NVIDIA GPUs"),
        ({"gpu_kinds": MODELS, "gpus": 1}, "gpu_kinds", "either as a whole"),
        ({"gpu_kinds": "amd.com/gpu 1 a=b\namd.com/gpu 1 c=d"}, "gpu_kinds", "the same label"),
        ({"cpu": 1, "take_back": True}, "take_back", "Only what is lent"),
        ({"pods": 5, "borrow": True}, "borrow", "that have a limit"),
        ({"storage": "1Gi", "preemption": True}, "preemption", "no queue"),
    ],
)
def test_bad_input_is_named(values, field, said):
    schema = QuotaChange(data=values)
    assert not schema.is_valid()
    [finding] = findings_of(schema.errors)
    assert (finding.field, said in finding.message) == (field, True), finding


def test_what_needs_kueue_is_refused_without_it():
    refusals = review.objections(Enforcers("a", False), quota(gpu_kinds=MODELS, lend=True))

    assert [finding.field for finding in refusals] == ["gpu_kinds", "lend"]


@pytest.mark.parametrize(
    ("values", "work", "expected"),
    [
        ({"cpu": 8, "gpus": 2}, {}, []),
        ({"cpu": 2}, {}, ["below-use"]),
        ({"gpu_kinds": MODELS}, {"offered": ["nvidia.com/gpu"]}, ["flavor-changes"]),
        ({"cpu": 8}, {"offered": ["nvidia.com/mig-1g.10gb", "rdma/hca"]}, ["unlimited-gpus"]),
        ({"gpu_kinds": "amd.com/gpus 1"}, {}, ["unknown-gpus"]),
        ({"cpu": 8, "lend": True}, {}, ["lent-for-good"]),
        ({"cpu": 8, "lend": True, "take_back": True, "borrow": True}, {}, ["takes-back", "borrows"]),
        ({"cpu": 8, "preemption": True}, {"outside": ["RayCluster/old"]}, ["outside-queue", "preempts"]),
        ({"cpu": 8}, {"waiting": {"big": WorkloadSummary(requests={"cpu": 8.5})}}, ["larger-than-quota"]),
        ({"cpu": 8}, {"waiting": {"fits": WorkloadSummary(requests={"cpu": 8, "memory": 1e12})}}, []),
        ({"cpu": 8}, {"schedules_keeping_clusters": ["nightly"]}, ["schedules-refused"]),
        ({}, {"uses_queue": True}, ["no-limit", "queue-stays"]),
    ],
)
def test_a_review_says_what_follows(values, work, expected):
    now = holding(quota(cpu=4, gpus=2), reserved={"cpu": "3", "nvidia.com/gpu": "1"})

    assert codes(review.consequences(now, quota(**values), review.Work(**work))) == expected


def test_only_a_resource_quota_that_can_starve_is_named():
    harmless = hard("disks", {"requests.storage": "1Ti", "count/secrets": "9"})
    now = holding(quota(cpu=4), harmless, hard("theirs", {"limits.cpu": "2", "secrets": "9"}))

    for findings in (review.problems(now, review.Work()), review.consequences(now, quota(cpu=5), review.Work())):
        [finding] = findings
        assert "ResourceQuota theirs limits limits.cpu, so" in finding.message
