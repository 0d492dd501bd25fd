"""The examples of docs/reference/api.md, run as they stand. A comment there is what the line above it prints."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from console.core.paths import PROJECT_DIR
from tests.support.api import Api
from tests.support.cluster import client_of, control_plane_in, install_ray_crds
from tests.support.console import RunningConsole
from tests.support.programs import missing
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def own_console(tmp_path):
    """The examples name their cluster and count what is in it, so they cannot share either."""
    with control_plane_in(tmp_path / "plane") as plane, RunningConsole(tmp_path / "console") as console:
        with client_of(plane) as kube:
            install_ray_crds(kube)
        api = Api(console.url, console.manage("token", "admin").strip())
        assert api.request("POST", "clusters/", json={"name": "sandbox", "kubeconfig": plane.kubeconfig}).status == 201
        eventually(lambda: api.get("clusters/sandbox/rayjobs/")["freshness"]["state"] == "live", 90)
        yield console


@pytest.mark.timeout(600)
def test_each_prints_what_the_manual_says(own_console, tmp_path):
    for program in ("curl", "jq"):
        if not shutil.which(program):
            missing(program, "install it with your system's package manager.")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (PROJECT_DIR / "docs/reference/api.md").read_text(), re.S | re.M))
    promised = re.findall("^# (.*)", script, re.M)
    raydeck = f'raydeck() {{ {shlex.join([sys.executable, str(PROJECT_DIR / "manage.py")])} "$@"; }}'
    (tmp_path / "docs").symlink_to(PROJECT_DIR / "docs")

    # Without pipefail, since some examples show an error.
    result = subprocess.run(
        ["bash", "-eu", "-c", f"{raydeck}\n{script.replace('http://127.0.0.1:8000', own_console.url)}"],
        env=own_console.env | {"no_proxy": "127.0.0.1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=400,
    )

    assert len(promised) > 10
    assert (result.stdout.splitlines(), result.returncode) == (promised, 0), result.stderr


def test_the_description_can_be_browsed_and_tried_offline(page, console):
    elsewhere = []
    page.route(
        lambda url: not url.startswith(console.url), lambda route: (elsewhere.append(route.request.url), route.abort())
    )

    page.goto("/api/v1/docs/")
    page.locator('.opblock-tag[data-tag="Operations"]').click()
    route = page.locator("#operations-Operations-operations_list")
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()

    expect(route.locator(".live-responses-table .response .response-col_status")).to_have_text("200")
    assert elsewhere == []
