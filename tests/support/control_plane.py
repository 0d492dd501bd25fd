"""A real etcd, API server and controller manager on loopback. There are no nodes, so pods stay Pending."""

import http.client
import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

from console.kube.subprocesses import end_with_parent
from sandbox.control_plane import API_SERVICE_ADDRESS, ControlPlaneSpec
from sandbox.core.commands import wait_until
from sandbox.core.upstream import kubernetes_programs
from sandbox.pki import ensure_pki, write_private

LOOPBACK = "127.0.0.1"


class ControlPlane:
    """Use it in `with`, from a thread that outlives it. Raises ProvisionError where the programs cannot be had."""

    def __init__(self, folder, api_server_flags=(), controllers="*"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pki = pki = ensure_pki(self.folder / "pki", [LOOPBACK, API_SERVICE_ADDRESS])
        self._spec = ControlPlaneSpec(kubernetes_programs(), self.folder, pki, LOOPBACK, *_free_ports(3))
        # Endpoints may not hold a loopback address, so the `kubernetes` Service goes without.
        self._flags = ["--endpoint-reconciler-type=none", *api_server_flags]
        self._controller_flags = ["--kube-api-qps=200", f"--controllers={controllers}"]
        self._processes = {}
        self.url = self._spec.url
        self.kubeconfig = pki.kubeconfig(self.url)
        self.kubeconfig_path = self._spec.kubeconfig_path
        self.kubectl = self._spec.programs / "kubectl"
        write_private(self.kubeconfig_path, self.kubeconfig)

    def __enter__(self):
        try:
            self._start("etcd", self._spec.etcd())
            self.start_api_server()
            self._start("controller-manager", [*self._spec.controller_manager(), *self._controller_flags])
            # Pods are refused until their namespace has this account.
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            self._wait_for("controller-manager", lambda: self._spec.read(account))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self._stop(name)

    def start_api_server(self):
        """Start it on the same port and data as before, and wait until it is ready."""
        if "api-server" not in self._processes:
            self._start("api-server", [*self._spec.api_server(), *self._flags])
        self._wait_for("api-server", self._spec.is_ready)

    def stop_api_server(self):
        self._stop("api-server")

    def compact(self):
        """Make etcd forget every revision before the present one.

        The API server's watch cache keeps a history of its own. For a watch from an old version to get 410, also
        restart the API server, or run it with `--watch-cache=false`.
        """
        revision = self.ask_etcd("put", {"key": "Y29tcGFjdA==", "value": ""})["header"]["revision"]
        self.ask_etcd("compaction", {"revision": revision, "physical": True})

    def ask_etcd(self, verb, request):
        with closing(http.client.HTTPConnection(LOOPBACK, self._spec.etcd_port, timeout=30)) as connection:
            connection.request("POST", f"/v3/kv/{verb}", json.dumps(request))
            answer = connection.getresponse()
            body = answer.read()
        assert answer.status == 200, body
        return json.loads(body)

    def _start(self, name, argv):
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                argv,
                # Go then collects garbage half as often, at the price of memory.
                env=os.environ | {"GOGC": "200"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=end_with_parent(signal.SIGKILL),
            )

    def _stop(self, name):
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def _wait_for(self, name, condition):
        def met():
            for started, process in self._processes.items():
                if process.poll() is not None and started in (name, "etcd"):
                    log = (self.folder / f"{started}.log").read_text(errors="replace")
                    raise RuntimeError(f"{started} ended:\n{log[-2000:]}")
            return condition()

        wait_until(met, 120, f"The {name} is not ready; its log is in {self.folder}.")


def _free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]
