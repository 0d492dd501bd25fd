"""A console with its sandbox, in place of the fixtures of the same names that live tests share.

To save the sandbox's start while writing a test, RAYDECK_E2E_KUBECONFIG may name the kubeconfig of one that is running,
with KubeRay installed.
"""

import os
from pathlib import Path

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.kube.client import Client
from sandbox.core import host
from tests.e2e.walkthrough import BUILD_SECONDS, KUBERAY
from tests.support.api import Api
from tests.support.console import RunningConsole
from tests.support.programs import missing

BORROWED = os.environ.get("RAYDECK_E2E_KUBECONFIG")


def _start_console(tmp_path_factory, settings, program):
    """The sandbox is still starting."""
    if not BORROWED and (obstacle := host.why_unsupported()):
        missing("A machine for the sandbox", obstacle)
    folder = tmp_path_factory.mktemp("console")
    with RunningConsole(folder, settings, sandbox="no" if BORROWED else "yes", program=program) as running:
        yield running
    assert "Traceback" not in running.output, running.output


def administrator_of(console):
    return Api(console.url, console.manage("token", "admin").strip())


def add_sandbox(api, kubeconfig_text):
    """To a console that does not run it."""
    reply = api.request("POST", "clusters/", json={"name": "sandbox", "kubeconfig": kubeconfig_text})
    assert reply.status == 201, reply.data


def _api(console):
    return administrator_of(console)


def _kubeconfig(console, api):
    """Its path, once the cluster is registered as `sandbox`."""
    if BORROWED:
        add_sandbox(api, Path(BORROWED).read_text())
        api.wait_for(KUBERAY, status="running")
        return Path(BORROWED)
    sandbox = api.wait_for("sandbox/", BUILD_SECONDS, state={"ready", "degraded", "failed"})
    assert sandbox["state"] == "ready", sandbox
    return console.data_dir / "sandbox" / "kubeconfig"


def _kube(kubeconfig):
    """The cluster itself, to check the console's word against."""
    with Client(read_kubeconfig(kubeconfig.read_text())) as client:
        yield client


def _cookies():
    return []


def sandboxed(scope, settings=None, *, installed=False):
    """The fixtures `console`, `api`, `kubeconfig`, `kube` and `cookies`.

    With `installed`, the console is that of the virtual environment which a fixture of that name gives.
    """

    def _console(tmp_path_factory, request):
        program = request.getfixturevalue("installed") / "bin/raydeck" if installed else None
        yield from _start_console(tmp_path_factory, settings, program)

    return [
        pytest.fixture(make, scope=scope, name=make.__name__[1:])
        for make in (_console, _api, _kubeconfig, _kube, _cookies)
    ]
