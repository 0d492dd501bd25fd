"""Real Helm against a chart repository and an OCI registry on loopback, both of which want a password."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from addons.catalog import CATALOG
from addons.releases.chart_sources import set_source
from addons.releases.charts import find_chart
from addons.releases.models import ChartSource, Origin
from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.core.problems import Unavailable
from console.kube.connection import Connection
from console.kube.helm import Helm
from console.provisioning.programs import HELM
from tests.support.cluster import stand_in
from tests.support.programs import provided

pytestmark = [pytest.mark.live, pytest.mark.django_db, pytest.mark.slow]

KUBERAY, ADMIN, PASSWORD = CATALOG["kuberay"], Access.system("test"), "s3cret: with spaces"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def files_of(archive):
    name, config = "kuberay-operator", json.dumps({"name": "kuberay-operator", "version": "1.5.1"}).encode()
    index = {
        "apiVersion": "v1",
        "entries": {name: [{"apiVersion": "v2", "name": name, "version": "1.5.1", "urls": ["chart.tgz"]}]},
    }
    config_part, layer = (
        {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest(content), "size": len(content)}
        for kind, content in [("config.v1+json", config), ("chart.content.v1.tar+gzip", archive)]
    )
    manifest = json.dumps(
        {"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": config_part, "layers": [layer]}
    ).encode()
    return {
        "/charts/index.yaml": json.dumps(index).encode(),
        "/charts/chart.tgz": archive,
        **{f"/v2/charts/{name}/manifests/{reference}": manifest for reference in ("1.5.1", digest(manifest))},
        **{f"/v2/charts/{name}/blobs/{digest(blob)}": blob for blob in (config, archive)},
    }


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}"
            body = served.files.get(self.path, b"") if known else b""
            self.send_response(200 if body else 404 if known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
            self.send_header("Content-Type", OCI_MANIFEST if "/manifests/" in self.path else "application/octet-stream")
            self.send_header("Content-Length", len(body))
            self.send_header("Docker-Content-Digest", digest(body))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.address = files_of(stand_in().read_bytes()), f"127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def find(settings, tmp_path):
    settings.CACHE_DIR, settings.CHARTS_DIR = tmp_path, None
    helm = Helm(str(provided(HELM)), tmp_path, Connection("https://127.0.0.1:1"))
    return lambda fallback=None: find_chart(helm, KUBERAY, "1.5.1", fallback)


@pytest.mark.parametrize("scheme", ["http", "oci+http"])
def test_a_chart_is_fetched_with_credentials_and_then_kept(server, find, scheme):
    set_source(ADMIN, KUBERAY, f"{scheme}://{server.address}/charts", "me", "wrong")
    with pytest.raises(Unavailable, match="401"):
        find()

    set_source(ADMIN, KUBERAY, f"{scheme}://{server.address}/charts", "me", PASSWORD)
    assert len(find().content.crds) == 3
    server.files.clear()
    assert find().path.read_bytes() == stand_in().read_bytes()
    assert "s3cret" not in str([*AuditRecord.objects.values(), ChartSource.objects.get().secret.token])


def test_what_is_not_a_chart_is_not_kept(server, find):
    set_source(ADMIN, KUBERAY, f"http://{server.address}/charts", "me", PASSWORD)
    archive, server.files["/charts/chart.tgz"] = server.files["/charts/chart.tgz"], b"<html>Sign in to the proxy</html>"
    with pytest.raises(Unavailable, match="not a chart archive"):
        find()
    server.files["/charts/chart.tgz"] = archive
    assert find().content.metadata["version"] == "1.5.1"


def test_a_folder_a_misnamed_file_and_the_stand_in(find, tmp_path):
    set_source(ADMIN, KUBERAY, str(tmp_path), "", "")
    with pytest.raises(Unavailable, match="there is no such file"):
        find()
    assert find(stand_in()).origin == Origin.STAND_IN
    (tmp_path / "kuberay-operator-1.5.1.tgz").symlink_to(stand_in("koordinator", "1.8.0"))
    with pytest.raises(Unavailable, match=r"holds another chart: koordinator-1\.8\.0"):
        find()


def test_a_stored_password_does_not_follow_to_a_new_location():
    set_source(ADMIN, KUBERAY, "https://one.example", "me", PASSWORD)
    set_source(ADMIN, KUBERAY, "https://one.example", "me", "")
    assert ChartSource.objects.get().secret.open() == {"password": PASSWORD}
    set_source(ADMIN, KUBERAY, "https://two.example", "me", "")
    assert ChartSource.objects.get().secret.open() == {"password": ""}
