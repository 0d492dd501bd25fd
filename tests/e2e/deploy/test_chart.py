"""The console's own chart on the sandbox, behind nginx, managing the cluster that it runs in."""

import base64
import json
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from console.core.paths import PROJECT_DIR
from console.kube import kinds
from console.provisioning.programs import HELM
from sandbox import image_catalog
from sandbox.core import images, upstream
from tests.deploy.proxies import DASHBOARD_DOMAIN, Front, ProxiedApi
from tests.deploy.recipes import new_secrets
from tests.deploy.visiting import open_dashboard
from tests.e2e.deploy.packing import NODE, published
from tests.e2e.main_job import guides_job
from tests.e2e.walkthrough import CHART_VERSION
from tests.ray_mgmt.samples import obj
from tests.support.browser import close
from tests.support.cluster import make_namespace, stand_in
from tests.support.programs import output_of, provided
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(2400)]

NAMESPACE = "console"
POSTGRES = """
echo "$PASSWORD" > /tmp/password
initdb -D /tmp/data --username raydeck --pwfile /tmp/password --auth scram-sha-256 --encoding UTF8 --locale C --no-sync
echo "host all all all scram-sha-256" >> /tmp/data/pg_hba.conf
exec postgres -D /tmp/data --listen_addresses=0.0.0.0 --fsync=off
"""


class Release:
    def __init__(self, kubeconfig, values):
        self.values = values
        self._env = os.environ | {"KUBECONFIG": str(kubeconfig)}

    def apply(self, **changes):
        argv = [provided(HELM), "upgrade", "--install", "raydeck", PROJECT_DIR / "deploy/chart", "-n", NAMESPACE]
        argv += ["--values=-", "--wait", "--wait-for-jobs", "--timeout=10m"]
        done = subprocess.run(
            argv, input=json.dumps(self.values | changes), env=self._env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + self.kubectl("get", "pods,events") + self.logs()

    def uninstall(self):
        output_of(provided(HELM), "uninstall", "raydeck", "-n", NAMESPACE, "--ignore-not-found", env=self._env)

    def kubectl(self, *args):
        return output_of(upstream.kubernetes_programs() / "kubectl", "-n", NAMESPACE, *args, env=self._env)

    def raydeck(self, *args):
        return self.kubectl("exec", "deployment/raydeck-web", "--", "raydeck", *args).strip()

    def logs(self):
        return self.kubectl("logs", "-l", "app.kubernetes.io/name=raydeck", "--prefix", "--tail=200", "--ignore-errors")


def start_postgres(kube, image, password):
    """Returns its URL without waiting for it, since the chart's pods have to."""
    namespace, labels = make_namespace(kube, "database"), {"app": "postgres"}
    container = {"name": "postgres", "image": str(image), "command": ["sh", "-ec", POSTGRES]}
    container["env"] = [{"name": "PASSWORD", "value": password}]
    spec = {"containers": [container], "nodeName": NODE.name, "terminationGracePeriodSeconds": 1}
    kube.create(kinds.POD, obj("Pod", "postgres", namespace, metadata={"labels": labels}, spec=spec))
    ports = [{"port": 5432}]
    kube.create(kinds.SERVICE, obj("Service", "postgres", namespace, spec={"selector": labels, "ports": ports}))
    return f"postgresql://raydeck:{password}@postgres.database/postgres"


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    return Front(tmp_path_factory.mktemp("front"))


@pytest.fixture(scope="module")
def release(installed, kubeconfig, kube, front):
    make_namespace(kube, NAMESPACE)
    # To the console in the pods this is any cluster, which builds it no chart and no image.
    chart = stand_in(version=CHART_VERSION)
    content = {chart.name: base64.b64encode(chart.read_bytes()).decode()}
    kube.create(kinds.CONFIG_MAP, obj("ConfigMap", "charts", NAMESPACE, binaryData=content))
    for image in image_catalog.images_for("kuberay-operator", CHART_VERSION):
        images.publish(image)
    with published(installed) as (console_image, stores_image):
        secrets = new_secrets()
        secrets["RAYDECK_DATABASE_URL"] = start_postgres(kube, stores_image, secrets["POSTGRES_PASSWORD"])
        kube.create(kinds.SECRET, obj("Secret", "raydeck", NAMESPACE, stringData=secrets))
        values = {
            "image": {"repository": console_image.repository, "tag": console_image.tag},
            "redis": {"image": str(stores_image)},
            "url": front.url,
            "dashboardDomain": DASHBOARD_DOMAIN,
            "service": {"type": "NodePort"},
            "nodeSelector": {"kubernetes.io/hostname": NODE.name},
            "settings": {"RAYDECK_CHARTS_DIR": "/charts", "RAYDECK_CHART_MIRROR": "http://127.0.0.1:9"},
            "volumes": [{"name": "charts", "configMap": {"name": "charts"}}],
            "volumeMounts": [{"name": "charts", "mountPath": "/charts"}],
        }
        release = Release(kubeconfig, values)
        release.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        try:
            release.apply()
            yield release
        finally:
            release.uninstall()
            kube.request("DELETE", kinds.NAMESPACE.path("", "database"))


@pytest.fixture(scope="module")
def inner_api(release, kube, front):
    port = kube.find(kinds.SERVICE, NAMESPACE, "raydeck")["spec"]["ports"][0]["nodePort"]
    with front.served_by("nginx", f"{NODE.address}:{port}"):
        api = ProxiedApi(front, release.raydeck("token", "admin"))
        # kube-proxy takes a moment to open the port.
        eventually(lambda: api.request("GET", "clusters/").status == 200, 120)
        yield api


def test_the_main_job_on_the_cluster_that_it_runs_in(release, inner_api, front, new_page, kube):
    assert [cluster["name"] for cluster in inner_api.get("clusters/")["results"]] == ["local"]
    assert inner_api.get("clusters/local/")["missing_permissions"] == []
    page = new_page(front.url, ignore_https_errors=True)
    page.goto(release.raydeck("link", "admin", "--url", front.url))
    with guides_job(inner_api, page, kube, "local"):
        dashboard = open_dashboard(page)
        expect(dashboard).to_have_url(re.compile(rf"^https://ray-[0-9a-f]+\.{DASHBOARD_DOMAIN}:{front.port}/"))
        expect(dashboard.get_by_text("python /home/ray/samples/sample_code.py").first).to_be_visible()
        close(dashboard)

        page.locator("#tabs").get_by_role("link", name="Terminal").click()
        expect(page.locator("#terminal")).to_have_attribute("data-state", "open")
        page.keyboard.insert_text("echo sum $((40 + 2))")
        page.keyboard.press("Enter")
        expect(page.locator(".xterm-rows")).to_contain_text("sum 42")
        close(page)
    assert "no issues" in release.raydeck("check", "--deploy", "--fail-level", "WARNING")
    logs = release.logs()
    assert "Traceback" not in logs, logs


def test_an_upgrade_migrates_again_and_keeps_the_data(release, inner_api, kube):
    def jobs():
        return {job["metadata"]["name"] for job in kube.list(kinds.JOB, NAMESPACE)}

    before = jobs()
    release.apply(settings=release.values["settings"] | {"RAYDECK_HISTORY_DAYS": 7})
    assert len(jobs() - before) == 1
    eventually(lambda: inner_api.request("GET", "clusters/local/").status == 200, 120)
    assert inner_api.get("clusters/")["count"] == 1
    assert release.kubectl("exec", "deployment/raydeck-worker", "--", "printenv", "RAYDECK_HISTORY_DAYS") == "7\n"
