"""The pages that change things, in a browser."""

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from tests.ray_mgmt.changes.shapes import add_worker, cluster_with, group, pod_names
from tests.ray_mgmt.samples import config_map, mounting, path_of, ray_job, send

pytestmark = pytest.mark.live


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, item):
    """From the menu, which a live update would close."""
    page.goto(page.locator(f"#more-actions {item}").get_attribute("href"))


@pytest.fixture
def cluster(api, kube, namespace, page):
    made = kube.create(kinds.RAY_CLUSTER, cluster_with(group(), namespace=namespace))
    add_worker(kube, made)
    api.wait_for(path_of(made), name="demo")
    page.goto(f"/{path_of(made)}")
    return made


def test_groups_and_suspension(page, cluster):
    page.get_by_role("link", name="Scale").click()
    page.get_by_label("Replicas").fill("many")
    press(page, "Scale")
    expect(page.locator("#id_replicas_notes")).to_contain_text("integer")
    page.get_by_label("Replicas").fill("4")
    press(page, "Scale")
    expect(page.locator("[data-group=small] td").nth(1)).to_have_text("4")
    page.click("#add-group")
    page.get_by_label("Name").fill("big")
    page.get_by_label("Memory").fill("4Gi")
    press(page, "Show the change")
    expect(page.locator("#diff")).to_contain_text("groupName: big")
    press(page, "Add the group")
    page.locator("[data-group=small]").get_by_role("link", name="Remove").click()
    press(page, "Remove")
    expect(page.locator("[data-group]")).to_contain_text(["4Gi"])
    choose(page, "#idle-suspension")
    page.get_by_label("idle minutes").fill("30")
    press(page, "Save")
    expect(page.locator("#idle-rule")).to_contain_text("after 30 idle minutes")
    choose(page, "#suspend")
    press(page, "Suspend")
    press(page, "Resume")
    expect(page.locator("#suspend")).to_be_attached()


def test_an_edit_is_reviewed_survives_going_stale_and_leads_to_the_old_pods(page, cluster, kube, namespace):
    choose(page, "#edit")
    box = page.get_by_label("YAML")
    box.fill(box.input_value().replace("memory: 2Gi", "memory: 3Gi"))
    press(page, "Review the changes")
    # Typed after the review, so it has to be reviewed too.
    box.fill(text := box.input_value().replace("3Gi", "4Gi"))
    press(page, "Apply the changes")
    expect(page.locator("#diff")).to_contain_text("4Gi")
    kube.patch(kinds.RAY_CLUSTER, namespace, "demo", {"metadata": {"labels": {"team": "theirs"}}})
    press(page, "Apply the changes")
    expect(page.locator("[data-code=stale]")).to_be_visible()
    expect(box).to_have_value(text)
    press(page, "Compare my text with what it is now")
    expect(page.locator("#diff .ansi-fg-1", has_text="team: theirs")).to_be_visible()
    press(page, "Apply the changes")
    expect(page.locator("#outdated-pods")).to_contain_text("Resources")
    page.click("#replace-pods")
    press(page, "Replace")
    expect(page.locator("#groups")).to_be_visible()
    assert pod_names(kube, namespace) == set()


def test_from_a_job_to_another_run_and_a_schedule(api, page, namespace):
    job = ray_job("train", namespace, mounting("code"), shutdownAfterJobFinishes=True)
    api.succeed(send(api, namespace, config_map(), job))
    page.goto(f"/{path_of(job)}")
    choose(page, "#run-again")
    press(page, "Run")
    expect(page.locator("#facts")).to_be_visible()
    expect(page.locator("h1")).to_contain_text("train-run2")
    choose(page, "#schedule-job")
    page.get_by_label("When").fill("61 2 * * *")
    press(page, "Create")
    expect(page.locator("#id_cron_notes")).to_contain_text("bad minute")
    page.get_by_label("When").fill("30 2 1 1 *")
    press(page, "Create")
    expect(page.locator("#job")).to_contain_text("print(1)")
    press(page, "Pause")
    page.click("#edit")
    page.get_by_label("Finished jobs to keep").fill("2")
    press(page, "Save")
    expect(page.locator("h1")).to_contain_text("Paused")
    press(page, "Run now")
    page.locator("#schedule a").click()
    expect(page.locator("[data-tick=started]")).to_contain_text("Started by admin")
    page.goto("/clusters/test/schedules/")
    page.get_by_role("link", name="train-run2").click()
    page.click("#delete")
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Schedules")
    assert api.get(f"clusters/test/schedules/?namespace={namespace}")["count"] == 0


def test_deleting_and_suspending_name_the_jobs_that_would_end(api, kube, page, cluster, namespace):
    for name, ray_cluster in (("train", "demo"), ("elsewhere", "other")):
        job = kube.create(kinds.RAY_JOB, ray_job(name, namespace, clusterSelector={"ray.io/cluster": ray_cluster}))
        api.wait_for(path_of(job), name=name)
    assert api.get(f"{path_of(cluster)}deletion/")["unfinished_jobs"] == ["train"]
    for action in ("delete", "suspend"):
        page.goto(f"/{path_of(cluster)}{action}/")
        expect(page.locator("#unfinished strong")).to_have_text("train")
