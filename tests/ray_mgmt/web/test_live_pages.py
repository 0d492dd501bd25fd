"""Lists and details hear only of what they show. With their timers off, each change here must come by a hint."""

import json

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from console.clusters.models import Cluster
from console.core.paths import PROJECT_DIR
from console.kube import kinds
from console.sealed import Sealed
from ray_mgmt.history.models import DRIVER, JobRun
from tests.ray_mgmt.samples import add_head, ray_cluster, ray_job
from tests.support.cluster import set_pod_state, set_status
from tests.support.waiting import eventually

pytestmark = pytest.mark.live


def open_without_timers(page, path):
    page.add_init_script("window.setInterval = () => 0")
    page.goto(f"/clusters/test/{path}")
    expect(page.locator("#live")).to_have_attribute("data-connected", "true")


def test_a_filtered_list_follows_jobs_that_enter_change_and_leave(page, api, kube, namespace):
    job = kube.create(kinds.RAY_JOB, ray_job("moving", namespace))
    api.wait_for(f"clusters/test/rayjobs/?namespace={namespace}", count=1)
    open_without_timers(page, f"rayjobs/?namespace={namespace}&status=running&columns=kubernetes")
    row = page.locator(f"#row-{job['metadata']['uid']}")

    set_status(kube, kinds.RAY_JOB, namespace, "moving", {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"})
    expect(row).to_be_visible()
    set_status(kube, kinds.RAY_JOB, namespace, "moving", {"rayClusterName": "elsewhere"})
    expect(row).to_contain_text("elsewhere")
    kube.delete(kinds.RAY_JOB, namespace, "moving", uid=job["metadata"]["uid"])
    expect(row).to_have_count(0)


def test_a_detail_page_follows_a_pod_that_it_did_not_have_at_first(page, api, kube, namespace):
    cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster("growing", namespace))
    api.wait_for(f"clusters/test/rayclusters/?namespace={namespace}", count=1)
    open_without_timers(page, f"namespaces/{namespace}/rayclusters/growing/")

    head = add_head(kube, cluster, {"waiting": {"reason": "ContainerCreating"}})
    expect(page.locator("#pods")).to_contain_text("growing-head")
    set_pod_state(kube, head, {"running": {}})
    expect(page.locator("#pods")).to_contain_text("1/1")


def test_only_the_fallback_says_that_it_is_a_poll(page, namespace):
    script = (PROJECT_DIR / "static/js/live.js").read_text().replace("FALLBACK_MS = 30000", "FALLBACK_MS = 2000")
    page.route("**/live.js", lambda route: route.fulfill(body=script, content_type="text/javascript"))

    with page.expect_request(lambda request: request.headers.get("hx-trigger") == "live") as first:
        page.goto(f"/clusters/test/rayjobs/?namespace={namespace}")
    poll = page.wait_for_event("request", lambda request: "raydeck-poll" in request.headers)

    assert ("raydeck-poll" in first.value.headers, poll.headers["hx-trigger"]) == (False, "live")


def test_the_end_of_a_log_is_polled_less_often_when_the_console_asks_for_that(page, console, namespace):
    def still_being_saved():
        place = {"cluster": Cluster.objects.get(name="test"), "namespace": namespace, "name": "demo"}
        identity = {"origin": "script", "owner_uid": namespace, "key": "1", "spec": Sealed.of({})}
        times = {"started_at": timezone.now(), "ended_at": timezone.now()}
        run = JobRun.objects.create(**place, **identity, **times, status="succeeded", settled=True)
        run.archives.create(name=DRIVER, limit=1000)
        return run

    def under_load(route):
        reply = route.fetch()
        route.fulfill(response=reply, headers=reply.headers | {"raydeck-poll-slowdown": "2.0"})

    page.route("**/runs/**", under_load)
    page.add_init_script("""window.sent = [];
        addEventListener("htmx:beforeRequest", (e) => e.target.id === "log-tail" && sent.push(!e.defaultPrevented));""")
    page.goto(console.call(still_being_saved).get_absolute_url())

    eventually(lambda: "false,true" in page.evaluate("sent.join()"))
    page.unroute_all(behavior="ignoreErrors")


def test_an_update_takes_no_focus_selection_tick_or_half_typed_text(page, api, kube, namespace):
    jobs = {name: kube.create(kinds.RAY_JOB, ray_job(name, namespace)) for name in ("leaving", "staying")}
    set_status(kube, kinds.RAY_JOB, namespace, "staying", {"rayClusterName": "before"})
    api.wait_for(f"clusters/test/rayjobs/?namespace={namespace}", count=2)
    open_without_timers(page, f"rayjobs/?namespace={namespace}&columns=kubernetes")
    page.get_by_label("Search by name").evaluate("field => field.value = 'half'")
    page.get_by_role("checkbox", name="leaving").check()
    page.get_by_role("checkbox", name="staying").check()
    page.get_by_role("cell", name="before").evaluate("cell => getSelection().selectAllChildren(cell)")

    kube.delete(kinds.RAY_JOB, namespace, "leaving", uid=jobs["leaving"]["metadata"]["uid"])
    set_status(kube, kinds.RAY_JOB, namespace, "staying", {"rayClusterName": "after"})
    kube.create(kinds.RAY_JOB, ray_job("arriving", namespace))

    expect(page.get_by_role("checkbox", name="arriving")).not_to_be_checked()
    expect(page.get_by_role("checkbox", name="staying")).to_be_checked()
    expect(page.get_by_role("checkbox", name="staying")).to_be_focused()
    expect(page.get_by_label("Search by name")).to_have_value("half")
    assert page.evaluate("getSelection().toString()").strip() == "before"
    page.evaluate("getSelection().empty()")
    expect(page.get_by_role("cell", name="after")).to_be_visible()


def test_the_keyboard_reaches_a_job_from_any_page(page, api, kube, namespace):
    for name in (f"{namespace}-a", f"{namespace}-longer"):
        kube.create(kinds.RAY_JOB, ray_job(name, namespace))
    api.wait_for(f"clusters/test/rayjobs/?namespace={namespace}", count=2)
    page.goto("/account/tokens/")

    page.keyboard.press("/")
    # The dash leaves out the namespace itself.
    page.keyboard.type(f"{namespace}-")
    expect(page.locator("#hits a")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(page).to_have_url(f"/clusters/test/namespaces/{namespace}/rayjobs/{namespace}-longer/")


def test_an_update_restyles_the_row_that_changed_and_not_the_list(page, browser, api, kube, namespace):
    for number in range(20):
        kube.create(kinds.RAY_JOB, ray_job(f"job-{number}", namespace))
    api.wait_for(f"clusters/test/rayjobs/?namespace={namespace}", count=20)
    open_without_timers(page, f"rayjobs/?namespace={namespace}")
    animated = "body => body.getAnimations({subtree: true}).some(item => item instanceof CSSAnimation)"
    assert not page.locator("tbody").evaluate(animated)

    browser.start_tracing(page=page, categories=["devtools.timeline"])
    # What htmx and the morph do, in one go, so that no other update falls between.
    page.evaluate("""() => {
        document.body.offsetHeight;
        console.timeStamp("changing");
        document.getElementById("live").classList.add("htmx-request");
        document.querySelectorAll("tbody tr")[9].cells[2].textContent = "changed";
        document.body.offsetHeight;
    }""")
    events = sorted(json.loads(browser.stop_tracing())["traceEvents"], key=lambda event: event["ts"])

    began = next(event["ts"] for event in events if event["name"] == "TimeStamp")
    restyled = next(event for event in events if event["name"] == "UpdateLayoutTree" and event["ts"] >= began)
    assert restyled["args"]["elementCount"] < page.locator("tbody *").count() / 3
