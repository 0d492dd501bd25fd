"""The main job, for a console however it was installed: add KubeRay, run the guide's job, read its log."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.e2e.walkthrough import BUILD_SECONDS, CHART_VERSION, START_SECONDS, guide, wait_until_empty
from tests.support.browser import close
from tests.support.programs import output_of

SLOW = START_SECONDS * 1000


@contextmanager
def guides_job(api, page, kube, cluster="sandbox"):
    """Yields with the page on the log of the job, which has succeeded. Leaves the cluster without job or KubeRay."""
    kuberay, job = f"clusters/{cluster}/addons/kuberay/", f"clusters/{cluster}/namespaces/default/rayjobs/my-rayjob/"
    api.wait_for(kuberay, START_SECONDS, status="not_installed")
    api.succeed(api.request("PUT", kuberay, json={"version": CHART_VERSION}), BUILD_SECONDS)
    api.wait_for(kuberay, START_SECONDS, status="running")

    page.goto(f"/clusters/{cluster}/rayjobs/")
    page.get_by_role("link", name="From YAML").first.click(timeout=SLOW)
    page.get_by_label("Or upload a file").set_input_files(guide("rayjob-with-script"))
    page.get_by_role("button", name="Create", exact=True).click()
    page.wait_for_url(f"**/{job}", timeout=SLOW)
    page.locator("#tabs").get_by_role("link", name="Logs").click()
    # The nodes unpack Ray's image, its cluster starts, and the job runs.
    expect(page.locator("#log")).to_contain_text("test_counter got 1000", timeout=3 * SLOW)
    expect(page.locator("h1 .status")).to_have_text("Succeeded", timeout=SLOW)
    expect(page.locator("#log-note")).to_have_text("The log has ended.", timeout=SLOW)
    counts = re.findall(r"test_counter got (\d+)", page.locator("#log").inner_text())
    assert counts == [str(count) for count in range(1, 1001)]
    yield

    api.succeed(api.request("DELETE", job), START_SECONDS)
    wait_until_empty(kube)
    api.succeed(api.request("DELETE", kuberay), START_SECONDS)


def check_installation(installed, console, new_page, api, kube):
    """That of a console in the virtual environment `installed`, which runs the sandbox."""
    where = "import console.core.paths; print(console.core.paths.RESOURCES_DIR)"
    assert output_of(installed / "bin/python", "-c", where, cwd=console.folder).startswith(str(installed))

    page, lacking = new_page(console.url), []
    page.on("response", lambda reply: "/static/" in reply.url and reply.status >= 400 and lacking.append(reply.url))
    page.goto(console.sign_in_link)
    assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--tblr-primary')")

    chinese = new_page(console.url, locale="zh-CN")
    chinese.context.add_cookies(page.context.cookies())
    chinese.goto("/clusters/")
    # "Clusters", which Django's own catalogue lacks.
    expect(chinese.locator("h1")).to_contain_text("集群")
    close(chinese)

    with guides_job(api, page, kube):
        assert lacking == []
