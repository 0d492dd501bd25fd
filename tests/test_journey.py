"""One way through the console as `make run` starts it: a browser, the web process, Redis, a worker and a watcher."""

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from tests.support.cluster import least_privileged, set_status
from tests.support.console import RunningConsole
from tests.support.waiting import eventually

# A first start downloads Redis, Helm and the front-end packages.
pytestmark = [pytest.mark.live, pytest.mark.journey, pytest.mark.timeout(900)]


def test_from_the_printed_link_to_a_finished_job(tmp_path, new_page, control_plane, kube, namespace):
    with RunningConsole(tmp_path) as console:
        page = new_page(console.url)
        page.set_default_timeout(90_000)
        page.goto(console.sign_in_link)

        page.goto("/add-cluster/")
        page.get_by_label("Name", exact=True).fill("mine")
        page.locator("textarea[name=kubeconfig]").fill(least_privileged(control_plane, "ray"))
        page.get_by_role("button", name="Connect").click()
        expect(page.get_by_text("Connected to mine")).to_be_visible()

        eventually(lambda: namespace in page.request.get("/clusters/mine/rayjobs/new/").text(), 90)
        page.goto("/clusters/mine/rayjobs/new/")
        page.get_by_label("Namespace").select_option(namespace)
        page.get_by_label("Name", exact=True).fill("first")
        page.get_by_label("Python script").fill("print(1)")
        page.get_by_role("button", name="Run the job", exact=True).click()
        page.wait_for_url(f"**/namespaces/{namespace}/rayjobs/first/")
        assert kube.find(kinds.CONFIG_MAP, namespace, "first-script")["data"] == {"main.py": "print(1)"}

        # Without its timer, the page reads again only when the watcher's hint has come through Redis.
        page.add_init_script("window.setInterval = () => 0")
        page.goto(f"/clusters/mine/rayjobs/?namespace={namespace}")
        expect(page.locator("#live")).to_have_attribute("data-connected", "true")
        finished = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
        set_status(kube, kinds.RAY_JOB, namespace, "first", finished)
        expect(page.locator("tbody .status")).to_have_text("Succeeded")

    assert "Traceback" not in console.output, console.output
