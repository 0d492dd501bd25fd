import pytest

from console.kube import kinds
from console.kube.objects import dig
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.core.specs import cluster_spec
from ray_mgmt.core.workloads import RAY_CLUSTERS
from ray_mgmt.preflight.token_authentication import has_token, is_version_assumed, with_token
from tests.ray_mgmt.create.making import new
from tests.ray_mgmt.preflight.checking import check, sound
from tests.ray_mgmt.samples import manifests, obj, ray_cluster, refusal, send, unique

TOKEN = {"C.authOptions.mode": "token", "C.rayVersion": "2.52.0"}
ON_BY_VARIABLE = [{"name": "RAY_AUTH_MODE", "value": "token"}]
OWN_TOKEN = [*ON_BY_VARIABLE, {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "ours", "key": "k"}}}]
OFF_BY_VARIABLE = [{"name": "RAY_AUTH_MODE", "value": "disabled"}]


def given(item, kuberay=(1, 5, 1), crd=(), live=None):
    return with_token(RayManifest(manifests(item)[0], KubeRay(kuberay)), live, lambda: crd)


def images(name):
    return {"Hc.image": name, "Wc.image": name}


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService"])
@pytest.mark.parametrize(
    ("changes", "version", "assumed"),
    [
        ({}, "2.52.0", False),
        ({"C.authOptions": {}}, "2.52.0", False),
        ({"C.rayVersion": "2.9.0"}, "2.52.0", False),
        (images("rayproject/ray:2.53.1-py311"), "2.53.1", False),
        (images("ours/trainer:7") | {"C.rayVersion": "2.54.0"}, "2.54.0", False),
        (images("ours/trainer:7"), "2.52.0", True),
        (images("ours/trainer:1.0.3") | {"C.rayVersion": "1.0.3"}, "2.52.0", True),
        (images("rayproject/ray:latest"), "2.52.0", True),
        (images("rayproject/ray:latest") | {"C.rayVersion": "2.9.0"}, "2.52.0", True),
        ({"Hc.env": ON_BY_VARIABLE}, "2.52.0", False),
        ({"Hc.env": ON_BY_VARIABLE, "Wc.env": ON_BY_VARIABLE}, "2.52.0", False),
        (images("registry.example.com/ray:2.58.2") | {"C.rayVersion": "2.51.0"}, "2.58.2", False),
        (images(f"rayproject/ray@sha256:{'a' * 64}") | {"C.rayVersion": "2.51.0"}, "2.52.0", True),
        (images("ours/trainer:7") | {"C.rayVersion": "2.9.0"}, "2.52.0", True),
    ],
)
def test_a_new_cluster_gets_a_token_that_the_operator_accepts(kind, changes, version, assumed):
    result = given(sound(kind, changes))
    made = result.manifest.obj
    assert (has_token(made), cluster_spec(made)[1]["rayVersion"]) == (True, version)
    assert is_version_assumed(made) is is_version_assumed(clean_manifest(made)) is assumed
    assert {note.code for note in result.notes} == {"token-auth"}
    assert not result.opt_outs
    assert not [finding for finding in check(made) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        (images("rayproject/ray:2.48.0"), {}, "Ray 2.48.0 has no"),
        (images("rayproject/ray:2.48.0") | {"C.authOptions.mode": "disabled"}, {}, "Ray 2.48.0 has no"),
        ({}, {"kuberay": (1, 5, 0)}, "This KubeRay cannot"),
        ({}, {"kuberay": (1, 7, 0), "crd": (1, 4, 0)}, "This KubeRay cannot"),
    ],
)
def test_where_there_can_be_none_that_is_said(changes, options, cause):
    result = given(sound("RayCluster", changes), **options)
    assert (has_token(result.manifest.obj), result.opt_outs) == (False, [])
    assert result.notes[0].message.startswith(cause)


@pytest.mark.parametrize(
    "changes",
    [
        {"C.authOptions.mode": "disabled"},
        {"C.authOptions.mode": "disabled", "Hc.env": ON_BY_VARIABLE, "Wc.env": ON_BY_VARIABLE},
        {"Hc.env": OFF_BY_VARIABLE},
        TOKEN | {"Wc.env": OFF_BY_VARIABLE},
        TOKEN | {"Hc.command": ["export RAY_AUTH_MODE=disabled"]},
        {"Wc.args": ["unset RAY_AUTH_MODE"]},
    ],
)
@pytest.mark.parametrize("live", [None, sound("RayCluster", TOKEN)])
def test_every_way_to_turn_it_off_needs_an_operator(changes, live):
    assert [item.code for item in given(sound("RayCluster", changes), live=live).opt_outs] == ["needs-operator"]


def test_an_edit_keeps_the_token_and_adds_none():
    live = sound("RayService", TOKEN | {"C.authOptions.secretName": "ours"})
    kept = given(sound("RayService"), live=live).manifest.obj
    assert cluster_spec(kept)[1]["authOptions"] == {"mode": "token", "secretName": "ours"}
    assert not has_token(given(sound("RayService"), live=sound("RayService")).manifest.obj)


def test_an_edit_that_claims_an_older_ray_needs_an_operator():
    older = sound("RayCluster", images("ours/trainer:7") | {"C.rayVersion": "2.9.0"})
    assert given(older, live=sound("RayCluster", TOKEN)).opt_outs


def test_an_edit_of_the_image_does_not_inherit_the_old_ones_version():
    stated = TOKEN | {"C.rayVersion": "2.58.2"}
    live = sound("RayCluster", stated | images("rayproject/ray:2.58.2"))
    assert given(sound("RayCluster", stated | images("registry.example.com/ray:2.48.0")), live=live).opt_outs
    unknown = given(sound("RayCluster", stated | images("ours/trainer:7")), live=live).manifest.obj
    assert (has_token(unknown), is_version_assumed(unknown)) == (True, True)
    restated = sound("RayCluster", TOKEN | {"C.rayVersion": "2.59.0"} | images("ours/trainer:7"))
    assert not is_version_assumed(given(restated, live=live).manifest.obj)


@pytest.mark.parametrize("tag", ["2.1.0", "3.0.0"])
def test_the_form_does_not_take_a_teams_own_tag_for_rays_version(tag):
    made = given(new(RAY_CLUSTERS, image=f"registry.example.com/ml/train:{tag}").main).manifest.obj
    assert (has_token(made), is_version_assumed(made)) == (True, True)


def test_a_token_of_ones_own_and_a_job_on_another_cluster_are_left_alone():
    own = sound("RayCluster", {"Hc.env": OWN_TOKEN, "Wc.env": OWN_TOKEN})
    on_another = sound("RayJob", {"spec.clusterSelector": {"ray.io/cluster": "shared"}})
    for item in (own, on_another):
        assert "authOptions" not in cluster_spec(given(item).manifest.obj)[1]


@pytest.mark.live
def test_forms_and_yaml_get_one_and_only_an_operator_opts_out(api_as, kube):
    developer, operator, route = api_as("developer"), api_as("operator"), "clusters/test/rayclusters/"
    by_yaml, by_form, opted_out = (unique("ray") for _ in range(3))
    developer.succeed(send(developer, "team-a", ray_cluster(by_yaml)))
    developer.succeed(developer.request("POST", route, json={"name": by_form, "namespace": "team-a"}))
    off = {"name": opted_out, "namespace": "team-a", "token_auth": False}
    assert refusal(developer.request("POST", route, json=off)) == [("needs-operator", "spec.authOptions.mode")]
    operator.succeed(operator.request("POST", route, json=off))
    made = [kube.find(kinds.RAY_CLUSTER, "team-a", name) for name in (by_yaml, by_form, opted_out)]
    assert [dig(item, "spec", "authOptions", "mode") for item in made] == ["token", "token", "disabled"]
    for item in made:
        kube.delete(kinds.RAY_CLUSTER, "team-a", item["metadata"]["name"], uid=item["metadata"]["uid"])


@pytest.mark.live
def test_a_secret_that_would_be_taken_for_the_token_is_refused(api, namespace):
    namesake = obj("Secret", "demo", stringData={"password": "x"})
    assert refusal(send(api, namespace, namesake, ray_cluster("demo"))) == [("name-clash", "metadata.name")]
