"""What the walkthroughs in the browser and over the API share."""

import base64
import os
from pathlib import Path

import urllib3

from console.kube import kinds
from tests.support.programs import shared_case
from tests.support.waiting import eventually

# The oldest KubeRay with token authentication. The walkthroughs take the newest, which the form offers.
CHART_VERSION = "1.5.1"
CLUSTER = "clusters/sandbox"
DEFAULT = f"{CLUSTER}/namespaces/default"
KUBERAY = f"{CLUSTER}/addons/kuberay/"
# These only end a test that would hang. With empty caches, the operator is compiled first.
BUILD_SECONDS, START_SECONDS = 1500, 300


def guide(name):
    return shared_case(f"guide/{name}.yaml")


def has_upstream_chart(version):
    folder = os.environ.get("RAYDECK_CHARTS_DIR")
    return bool(folder) and Path(folder, f"kuberay-operator-{version}.tgz").exists()


def leftovers(kube):
    """What the namespace holds besides Kubernetes' own objects and the operator's."""
    searched = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.JOB, kinds.POD, kinds.SERVICE, kinds.CONFIG_MAP)
    names = [(kind.name, item["metadata"]["name"]) for kind in searched for item in kube.list(kind, "default")]
    return [f"{kind}/{name}" for kind, name in names if not name.startswith("kube")]


def wait_until_empty(kube):
    try:
        eventually(lambda: not leftovers(kube), 120)
    except AssertionError:
        raise AssertionError(f"Left behind: {leftovers(kube)}") from None


def ray_version_at_node_port(kube, service):
    port = kube.find(kinds.SERVICE, "default", service)["spec"]["ports"][0]["nodePort"]
    addresses = next(kube.list(kinds.NODE))["status"]["addresses"]
    node = next(item["address"] for item in addresses if item["type"] == "InternalIP")
    token = base64.b64decode(kube.find(kinds.SECRET, "default", "my-raycluster")["data"]["auth_token"]).decode()
    # kube-proxy takes a moment to open the port, and so does the console's NetworkPolicy.
    patience = urllib3.Retry(20, backoff_factor=0.5, backoff_max=3)
    url, headers = f"http://{node}:{port}/api/version", {"Authorization": f"Bearer {token}"}
    return urllib3.request("GET", url, headers=headers, retries=patience, timeout=5).json()["ray_version"]
