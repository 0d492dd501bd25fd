"""What keeps a developer's code in its namespace once it runs."""

import pytest
from django.utils import timezone

from console.accounts.models import Grant
from console.accounts.roles import Role
from console.cluster_management import pod_security
from console.cluster_management.pod_security import LABEL
from console.kube import kinds
from console.kube.errors import ApiError
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.operations.models import Operation
from tests.console.helpers import JSON, SYSTEM, access_of
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import obj, pod_spec, ray_job, send, unique
from tests.support.api import Api
from tests.support.cluster import make_namespace
from tests.support.waiting import eventually

PRIVILEGED = {"name": "extra", "image": "a", "securityContext": {"privileged": True}}


@pytest.fixture
def grant(api, console):
    """Makes a developer of a namespace, and returns their view of the API."""
    name = unique("developer")
    api.request("POST", "users/", json={"username": name})

    def granted(namespace):
        body = {"user": name, "role": "developer", "cluster": "test", "namespace": namespace}
        assert api.request("POST", "grants/", json=body).status == 201
        return Api(console.url, api.request("POST", f"users/{name}/tokens/", json={"name": "test"}).json()["token"])

    yield granted
    api.request("DELETE", f"users/{name}/")


def level_of(kube, namespace):
    return kube.find(kinds.NAMESPACE, "", namespace)["metadata"]["labels"].get(LABEL)


def set_level(kube, namespace, level):
    kube.patch(kinds.NAMESPACE, "", namespace, {"metadata": {"labels": {LABEL: level}}})


def admits(kube, namespace, spec):
    try:
        kube.create(kinds.POD, obj("Pod", unique("pod"), namespace, spec=spec))
    except ApiError as error:
        assert "violates PodSecurity" in str(error)  # noqa: PT017
        return False
    return True


@pytest.mark.live
def test_a_grant_turns_it_on_and_only_a_waiver_on_the_record_turns_it_off(api, api_as, kube, namespace, grant):
    path, with_sidecar = f"clusters/test/namespaces/{namespace}/pod-security/", pod_spec()
    with_sidecar["containers"].append(PRIVILEGED)
    developer = grant(namespace)
    api.wait_for(path, 90, state="enforced")
    eventually(lambda: not admits(kube, namespace, with_sidecar))
    assert not admits(kube, namespace, pod_spec(initContainers=[PRIVILEGED]))
    assert admits(kube, namespace, pod_spec())

    set_level(kube, namespace, "privileged")
    api.succeed(send(developer, namespace, ray_job()))
    assert level_of(kube, namespace) == "baseline"

    operator = api_as("operator")
    operator.succeed(operator.request("POST", f"{path}waiver/", json={"reason": "RDMA needs it"}))
    eventually(lambda: admits(kube, namespace, with_sidecar))
    assert developer.get(path)["waiver_reason"] == "RDMA needs it"
    (record,) = api.get(f"audit/?action=pod-security.waive&namespace={namespace}")["results"]
    assert (record["actor"], record["after"]) == ("operator", {"reason": "RDMA needs it"})

    operator.succeed(operator.request("DELETE", f"{path}waiver/"))
    assert level_of(kube, namespace) == "baseline"


@pytest.mark.slow
@pytest.mark.live
def test_a_namespace_made_after_its_grant_gets_it_and_a_stricter_level_stays(api, kube, namespace, grant):
    later = unique("later")
    set_level(kube, namespace, "restricted")
    grant(namespace)
    grant(later)
    make_namespace(kube, later)

    api.wait_for(f"clusters/test/namespaces/{later}/pod-security/", 90, state="enforced")
    assert [level_of(kube, later), level_of(kube, namespace)] == ["baseline", "restricted"]


def test_where_it_cannot_be_turned_on_developers_only_look_until_it_is_waived(cluster, bearer):
    Store(cluster.pk, WATCHED["Namespace"]).save([thing("Namespace", "team-a", namespace="")])
    for _ in range(2):
        pod_security.secure_soon(SYSTEM, cluster, "team-a")
    assert Operation.objects.update(state="failed", message="No permission.", finished_at=timezone.now()) == 1

    refusal = bearer("developer").get("/api/v1/clusters/test/namespaces/team-a/secrets/")
    assert (refusal.status_code, "Pod Security could not be turned on" in refusal.text) == (403, True)
    assert access_of("developer").can(Role.VIEWER, cluster, "team-a")
    Grant.objects.get(role="developer").full_clean()
    bearer("operator").post("/api/v1/clusters/test/namespaces/team-a/pod-security/waiver/", {"reason": "Known"}, JSON)
    assert access_of("developer").can(Role.DEVELOPER, cluster, "team-a")
