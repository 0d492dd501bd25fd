"""Schedules and templates as documents."""

import pytest

from console.core.documents import read_documents, write_documents
from console.kube import kinds
from console.kube.objects import merged
from ray_mgmt.apply.documents import check_file
from ray_mgmt.core.kuberay_version import KubeRay
from tests.ray_mgmt.apply.applying import actions, applied, assert_unchanged, changed_lines, definition, put
from tests.ray_mgmt.samples import config_map, contents, mounting, obj, ray_cluster, ray_job, refusal

JOB = ray_job(shutdownAfterJobFinishes=True)


def nightly(*manifests, **settings):
    return definition("Schedule", "nightly", *(manifests or [JOB]), **{"cron": "@daily"} | settings)


@pytest.mark.parametrize(
    ("document", "code", "field", "line"),
    [
        (nightly(cron="often"), "invalid", "spec.cron", "cron: often"),
        (nightly(lateMinutes=0), "min_value", "spec.lateMinutes", "lateMinutes: 0"),
        (nightly(time_zone="UTC"), "unknown-field", "spec.time_zone", "time_zone: UTC"),
        (nightly(ray_job(entrypiont="a")), "unknown-field", "spec.manifests[0].spec.entrypiont", "entrypiont: a"),
        (nightly(JOB, ray_cluster()), "not-schedulable", "spec.manifests[1].kind", "kind: RayCluster"),
        (nightly("text"), "not-a-manifest", "spec.manifests", "- text"),
        (nightly() | {"spec": {"cron": "@daily"}}, "required", "spec.manifests", "spec:"),
        (definition("Template", "A", JOB), "name-invalid", "metadata.name", "name: A"),
        (definition("Template", "a", JOB, obj("Secret", "a")), "secret-in-template", "spec.manifests", "manifests:"),
        (definition("Template", "a", config_map()), "no-ray-object", "spec.manifests", "manifests:"),
    ],
)
def test_checking_with_no_cluster_names_the_field_and_its_line(document, code, field, line):
    text = write_documents(JOB, document)
    (error,) = (finding for finding in check_file(text, KubeRay()) if finding.severity == "error")
    assert (error.code, error.field, text.splitlines()[error.line - 1].strip()) == (code, field, line)


def test_checking_passes_over_another_projects_schedule():
    text = write_documents(nightly(), nightly() | {"apiVersion": "velero.io/v1"}, definition("Template", "a", JOB))
    assert [item.code for item in check_file(text, KubeRay()) if item.severity == "error" or item.field == "kind"] == [
        "not-checked"
    ]


@pytest.mark.live
def test_a_template_needs_its_namespace_which_the_file_may_bring(api):
    template = definition("Template", "a", JOB)
    assert refusal(put(api, "brought", template, query="dry_run=true")) == [("namespace-missing", "namespace")]

    assert actions(applied(api, "brought", obj("Namespace", "brought"), template))["Template/a"] == "created"


@pytest.mark.live
def test_a_schedule_and_a_template_live_in_a_file(api, kube, namespace):
    here = f"clusters/test/namespaces/{namespace}/"
    on_cluster = obj("RayJob", "a", spec={"entrypoint": "true", "clusterSelector": {"ray.io/cluster": "shared"}})
    template = definition("Template", "base", ray_job(pod=mounting("code")), config_map(), description="Ours")
    file = [nightly(on_cluster, keep=9, timeZone="asia/shanghai"), template]
    assert refusal(put(api, namespace, *file)) == [("cluster-missing", "spec.manifests[0].spec.clusterSelector")]
    assert put(api, namespace, *file, ray_cluster("shared"), query="dry_run=true").status == 200
    assert [api.request("GET", f"{here}{path}/").status for path in ("schedules/nightly", "templates/base")] == [
        404
    ] * 2
    assert set(actions(applied(api, namespace, *file, ray_cluster("shared"))).values()) == {"created"}
    paused = api.request("PATCH", f"{here}schedules/nightly/", json={"paused": True, "overlap": "allow"}).json()
    assert_unchanged(api, namespace, *file)
    assert api.get(f"{here}schedules/nightly/")["revision"] == paused["revision"]

    script = ray_job(pod=mounting("code"), shutdownAfterJobFinishes=True), config_map(text="print(2)")
    reply = put(api, namespace, nightly(*script), merged(template, {"spec": {"description": "Theirs"}}))
    assert (reply.status, set(actions(reply.json()).values())) == (200, {"updated"})
    assert {"-keep: 9", "+keep: 5", "+description: Theirs"} < set(changed_lines(reply.json()))
    now = api.get(f"{here}schedules/nightly/")
    assert [now[key] for key in ("keep", "time_zone", "overlap", "paused")] == [5, "UTC", "allow", True]
    assert api.get(f"{here}templates/base/")["description"] == "Theirs"
    run = api.succeed(api.request("POST", f"{here}schedules/nightly/run/"))["target"].rpartition("/")[2]
    assert kube.find(kinds.CONFIG_MAP, namespace, f"{run}-code")["data"] == {"main.py": "print(2)"}
    assert api.request("DELETE", f"{here}schedules/nightly/").status == 204
    assert api.request("DELETE", f"{here}templates/base/").status == 204


@pytest.mark.live
@pytest.mark.slow
def test_an_export_applies_as_unchanged(api, kube, namespace):
    here, fields = f"clusters/test/namespaces/{namespace}/", {"namespace": namespace, "name": "train"}
    job = fields | {"script": "print('ü')"}
    text = api.request("POST", "clusters/test/rayjobs/?dry_run=true", json=job).json()["yaml"]
    assert api.request("PUT", f"{here}templates/train/", json={"manifests": text}).status == 200
    api.succeed(api.request("POST", "clusters/test/rayjobs/", json=job))
    assert (
        api.request("POST", "clusters/test/schedules/", json=fields | {"job": "train", "cron": "@yearly"}).status == 201
    )
    before = contents(kube, namespace)
    for kind in ("Schedule", "Template"):
        path = f"{here}{kind.lower()}s/train/"
        exported = api.request("GET", f"{path}export/").data.decode()
        assert (read_documents(exported)[0].data["kind"], "print('ü')" in exported) == (kind, True)
        assert_unchanged(api, "", exported)
        assert api.request("DELETE", path).status == 204
        assert actions(applied(api, "", exported)) == {f"{kind}/train": "created"}
        assert api.request("GET", f"{path}export/").data.decode() == exported
        assert api.request("DELETE", path).status == 204
    assert contents(kube, namespace) == before
