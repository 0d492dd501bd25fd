"""A project on its way to a running Ray cluster, whose head is a server of the test's own."""

import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from console.kube import kinds
from tests.ray_mgmt.create.making import zipped
from tests.ray_mgmt.samples import pod_spec, ray_cluster
from tests.support.streaming import node_with_head

pytestmark = pytest.mark.live


class SlowHead(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path in self.server.packages else 404)

    def do_PUT(self):
        size = len(self.rfile.read(int(self.headers["Content-Length"])))
        if size > 2**20:
            self.server.receiving.set()
            self.server.released.wait(120)
        self.server.packages.append(self.path)
        self.answer(200)

    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", 0)
        self.end_headers()


def test_a_slow_transfer_holds_up_no_other_submission(api, control_plane, kube, namespace, settings):
    settings.WORKER_CONCURRENCY = 1
    head = ThreadingHTTPServer(("127.0.0.1", 0), SlowHead)
    head.packages, head.receiving, head.released = [], threading.Event(), threading.Event()
    threading.Thread(target=head.serve_forever, daemon=True).start()
    pod, port = pod_spec({"image": "private/ray:2.52.0"}), {"dashboard-port": str(head.server_port)}
    cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster("shared", namespace, pod, rayStartParams=port))

    def submit(name, size):
        files = {"files": ("code.zip", zipped({"main.py": b"print(1)", "noise": random.Random(0).randbytes(size)}))}
        upload = api.request("POST", f"clusters/test/namespaces/{namespace}/uploads/", fields=files).json()["id"]
        job = {"name": name, "ray_cluster": f"{namespace}/shared", "submission_mode": "HTTPMode", "upload": upload}
        return api.request("POST", "clusters/test/rayjobs/", json=job)

    with head, node_with_head(control_plane, kube, cluster, head.server_port):
        try:
            api.wait_for(f"clusters/test/namespaces/{namespace}/rayclusters/shared/", name="shared")
            large = [submit(name, 1_200_000) for name in ("first", "second")]
            assert head.receiving.wait(60)
            api.succeed(submit("small", 100))
            assert [job["metadata"]["name"] for job in kube.list(kinds.RAY_JOB, namespace)] == ["small"]
            head.released.set()
            for reply in large:
                api.succeed(reply)
            assert len(head.packages) == 2
        finally:
            head.released.set()
            head.shutdown()
