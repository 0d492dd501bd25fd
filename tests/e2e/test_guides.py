"""The manual's guides, followed on the sandbox. `make screenshots` takes the README's pictures here."""

import pytest
from playwright.sync_api import expect

from sandbox.core.upstream import DEFAULT_KUBERAY_VERSION
from tests.e2e.sandboxed import sandboxed
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, DEFAULT, START_SECONDS
from tests.support.guides import GUIDES, Reader, blocks

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(3 * BUILD_SECONDS)]

# A test outside the class gets a sandbox of its own.
console, api, kubeconfig, kube, cookies = sandboxed("class")


@pytest.fixture
def kuberay_version():
    return DEFAULT_KUBERAY_VERSION


@pytest.fixture
def follow(console, kubeconfig, tmp_path):
    """In a shell that is signed in as the first guide says."""
    with Reader(console, tmp_path) as reader:
        reader.follow(GUIDES / "getting-started.md")
        yield lambda name: reader.follow(GUIDES / f"{name}.md")


class TestWithKubeRayAlone:
    def test_getting_started(self, kubeconfig, page, photograph):
        [script] = [text for language, _, text in blocks(GUIDES / "getting-started.md") if language == "python"]
        page.goto(f"/{CLUSTER}/")
        page.get_by_role("link", name="Install KubeRay").first.click()
        page.get_by_role("button", name="Review the plan").click()
        expect(page.get_by_role("button", name="Install")).to_be_visible()
        photograph(page, "install-plan")
        page.get_by_role("button", name="Install").click()
        page.wait_for_url(lambda url: "/configure/" not in url)
        page.goto(f"/{CLUSTER}/addons/")
        expect(page.locator("#addon-kuberay .status")).to_have_text("Running", timeout=BUILD_SECONDS * 1000)

        page.goto(f"/{CLUSTER}/")
        page.get_by_role("link", name="Run a job").first.click()
        page.get_by_label("Name", exact=True).fill("hello")
        page.get_by_label("Python script").fill(script)
        page.get_by_role("button", name="Run the job").click()
        page.wait_for_url(f"**/{DEFAULT}/rayjobs/hello/")
        expect(page.locator("h1 .status")).to_have_text("Succeeded", timeout=2 * START_SECONDS * 1000)
        page.locator("#tabs").get_by_role("link", name="Logs").click()
        expect(page.locator("#log").get_by_text("285", exact=True)).to_be_visible()

    def test_stuck_jobs(self, kuberay, follow, page, photograph):
        follow("stuck-jobs")

        page.goto(f"/{DEFAULT}/rayjobs/diverged/")
        expect(page.locator(".finding").first).to_contain_text("The loss has diverged")
        # The picture ends above the log, whose traceback has the paths of the machine that took it.
        page.set_viewport_size({"width": 1440, "height": 760})
        photograph(page, "job-failed")

    def test_run_a_project(self, kuberay, follow, page, photograph):
        follow("run-a-project")

        page.goto(f"/{DEFAULT}/rayjobs/first-run2/logs/")
        expect(page.locator("#log")).to_contain_text("epoch 8")
        photograph(page, "job-log")

    @pytest.mark.parametrize("guide", ["checkpoints-and-results", "submit-from-ci", "serve-a-model"])
    def test_in_a_terminal(self, kuberay, follow, guide):
        follow(guide)


@pytest.mark.parametrize("guide", ["share-a-cluster", "reclaimed-capacity"])
def test_with_another_addon(kuberay, follow, guide):
    follow(guide)
