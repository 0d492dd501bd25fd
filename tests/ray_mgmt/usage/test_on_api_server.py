"""The real watcher on a real API server, with the statuses that KubeRay and a kubelet would write."""

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from console.kube.objects import merged
from tests.ray_mgmt.samples import obj, owned_by, pod_spec, ray_cluster, ray_job, send, unique
from tests.support.cluster import set_status
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]


def stamp(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%FT%TZ}"


def test_a_short_job_is_counted_exactly_and_outlives_its_deletion(api, api_as, kube, namespace, page):
    name = unique("short")
    api.succeed(send(api, namespace, ray_job(name)))
    job = kube.find(kinds.RAY_JOB, namespace, name)
    made = owned_by(job) | {"labels": {"ray.io/originated-from-crd": "RayJob"}}
    ray = kube.create(kinds.RAY_CLUSTER, merged(ray_cluster(f"{name}-abcde", namespace), {"metadata": made}))
    api.wait_for(f"clusters/test/namespaces/{namespace}/rayclusters/{name}-abcde/", name=f"{name}-abcde")

    def run(pod, started, **limits):
        metadata = owned_by(ray) | {"labels": {"ray.io/node-type": "worker", "ray.io/cluster": f"{name}-abcde"}}
        spec = pod_spec({"resources": {"limits": limits}}, restartPolicy="Never")
        kube.create(kinds.POD, obj("Pod", pod, namespace, metadata=metadata, spec=spec))
        status = {"phase": "Running", "startTime": stamp(started)}
        return set_status(kube, kinds.POD, namespace, pod, status)["metadata"]["uid"]

    def report():
        return api.get(f"clusters/test/usage/?by=job&namespace={namespace}")

    now = int(time.time())
    # One comes and goes at once, and says that it ran for 40 seconds.
    uid = run("brief", now - 50, cpu="2")
    state = {"terminated": {"exitCode": 0, "finishedAt": stamp(now - 10)}}
    container = {"name": "ray", "image": "ray", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    set_status(kube, kinds.POD, namespace, "brief", {"phase": "Succeeded", "containerStatuses": [container]})
    kube.delete(kinds.POD, namespace, "brief", uid=uid, at_once=True)
    # The other is deleted with no word from its kubelet.
    uid = run("forced", now - 40, **{"nvidia.com/gpu": "1"})
    kube.delete(kinds.POD, namespace, "forced", uid=uid, at_once=True)
    lived = time.time() - (now - 40)
    # Pods and jobs have separate watches, and a pod that is first seen after its job has gone keeps its cluster's name.
    eventually(lambda: report()["total"]["gpu_hours"])
    kube.delete(kinds.RAY_JOB, namespace, name, uid=job["metadata"]["uid"])
    # A pod that was still counting would be over the tolerance by then.
    time.sleep(3)

    (row,) = report()["results"]
    assert (row["kind"], row["name"], row["person"]) == ("RayJob", name, "admin")
    assert row["cpu_hours"] == pytest.approx(2 * 40 / 3600, abs=1e-6)
    assert row["gpu_hours"] == pytest.approx(lived / 3600, rel=0.05)
    assert row["cpu_used_share"] is None
    assert api_as("developer").get(f"usage/?namespace={namespace}")["count"] == 0

    page.goto(f"/clusters/test/usage/?by=job&namespace={namespace}")
    expect(page.locator("#breakdown")).to_contain_text(name)
    expect(page.locator("#charts canvas")).to_have_count(4)

    # A live update of the overview must leave its charts standing.
    page.goto("/clusters/test/")
    expect(page.locator("#trends canvas")).to_have_count(4)
    page.evaluate(
        """() => new Promise((done) => {
            document.addEventListener("htmx:afterSettle", () => done(), { once: true });
            htmx.trigger("#live", "refresh");
        })"""
    )
    assert page.locator("#trends canvas").count() == 4
