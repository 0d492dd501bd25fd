"""What colocation's pages show of the mirror, and what their forms refuse without asking the cluster."""

import re

import pytest
from django.utils import timezone

from colocation.core import objects
from colocation.core.proposals import Preview, Proposal
from colocation.profiles import actions as profiles
from colocation.profiling.models import Profiling
from colocation.quotas.actions import LABEL
from colocation.workloads import qos
from colocation.workloads.registry import find_workload
from console.accounts.models import User
from console.core.problems import Conflict
from console.kube.objects import merged
from console.mirror.models import Sync
from console.mirror.registry import WATCHED
from tests.colocation.world import pod, workload
from tests.console.helpers import JSON, SYSTEM
from tests.ray_mgmt.diagnosis.world import thing
from tests.support.cast import make_cast

HERE = "/clusters/test/"


@pytest.fixture(autouse=True)
def _read_cluster(world, client):
    cluster, now = world.cluster, timezone.now()
    cluster.checked_at = cluster.contacted_at = now
    cluster.save()
    Sync.objects.bulk_create(Sync(cluster=cluster, kind=kind, state="live", since=now) for kind in WATCHED)
    world.put(thing("Namespace", "team-a", namespace=""))
    make_cast("test")
    client.force_login(User.objects.get(username="operator"))


def edits(monkeypatch, content):
    """Has a proposal edit `content`, in place of the cluster's object."""
    monkeypatch.setattr(objects, "propose", lambda *given, **_: Proposal(Preview(given[3](content), []), start=None))


def test_a_quota_shows_the_pods_that_wait_on_it_to_those_who_may_see_them(world, client):
    def held(name, said="Insufficient quotas, exceedDimensions: [cpu]", namespace="team-a", **labels):
        unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said}
        status = {"phase": "Pending", "conditions": [unplaced]}
        return pod(name, on="", namespace=namespace, metadata={"labels": labels}, status=status)

    world.install().put(
        *(thing("ElasticQuota", name, namespace="team-a", spec={"max": {"cpu": "1"}}) for name in ("team-a", "night")),
        held("by-namespace"),
        held("by-label", namespace="team-b", **{LABEL: "night"}),
        held("by-message", "0/2 nodes are available: Insufficient quotas, quotaName: night, runtime: cpu:1"),
        held("too-large", "0/2 nodes are available: 2 Insufficient cpu."),
        pod("placed"),
    )

    def waiting():
        listed = client.get(f"/api/v1{HERE}colocation/quotas/").json()["results"]
        return {quota["name"]: sorted(quota["waiting"]) for quota in listed}

    assert waiting() == {"team-a": ["team-a/by-namespace"], "night": ["team-a/by-message", "team-b/by-label"]}
    assert "2 pods wait for room in this quota" in client.get(f"{HERE}colocation/quotas/").text
    client.force_login(User.objects.get(username="developer"))
    assert waiting()["night"] == ["team-a/by-message"]


def test_the_quotas_page_is_not_read_again_for_every_pod(world, client):
    world.install()
    subjects = re.search('data-subjects="(.*?)"', client.get(f"{HERE}colocation/quotas/").text)[1].split()

    assert ("ElasticQuota" in subjects, "Pod" in subjects) == (True, False)


def test_a_priority_can_be_unset_once_koordinator_is_gone(world, client, monkeypatch):
    left = merged(workload("web"), {"spec": {"template": {"spec": {"priorityClassName": "koord-prod"}}}})
    world.put(left, workload("plain"))
    edits(monkeypatch, template := left["spec"]["template"])
    web = find_workload(SYSTEM, world.cluster, "team-a", "Deployment", "web")

    assert client.get(f"{HERE}colocation/workloads/").text.count("Unset QoS") == 1
    assert "can only be unset" in client.get(web.url("colocation-qos", world.cluster)).text
    with pytest.raises(Conflict, match="not installed"):
        qos.propose(SYSTEM, world.site, web, {"priority": "", "qos": "LS"})
    qos.propose(SYSTEM, world.site, web, {"priority": "", "qos": "", "koord_scheduler": False})
    assert "priorityClassName" not in template["spec"]


def test_profiling_refuses_a_namespace_that_does_not_exist_unless_it_was_listed_before(world, client):
    Profiling.objects.create(cluster=world.cluster, namespaces=["deleted"])

    def listing(*names):
        return client.patch(f"/api/v1{HERE}profiling/", {"namespaces": names}, JSON)

    (finding,) = listing("team-a", "taem-a").json()["findings"]
    assert (finding["field"], finding["message"]) == ("namespaces", "There is no namespace called “taem-a”.")
    assert listing("team-a", "deleted").status_code == 200


@pytest.mark.parametrize(
    ("selector", "codes"),
    [
        ("kubernetes.io/metadata.name in (team-a\u3001taem-b)", ["namespace-missing"]),
        ("team=nobody", ["matches-nothing"]),
        ("!team", []),
    ],
)
def test_a_profile_warns_of_namespaces_that_do_not_exist(world, monkeypatch, selector, codes):
    edits(monkeypatch, {})
    values = profiles.ProfileSchema.checked({"namespace_selector": selector, "pod_selector": "app=etl", "qos": "LS"})

    findings = profiles.propose(SYSTEM, world.install().site, "etl", values.validated_data).preview.findings

    assert [item.code for item in findings if item.field == "namespace_selector"] == codes
