from datetime import timedelta

import pytest
from django.utils import timezone

from console.sealed import Sealed
from ray_mgmt.run_usage.models import HEAD, RunUsage
from ray_mgmt.run_usage.queries import Peak, peak_of
from tests.ray_mgmt.run_usage.samples import GIB, group, job

BUTTON = "Run again at this size"


@pytest.fixture
def measured(make_run):
    def make(run=None, **fields):
        made, now = make_run(spec=Sealed.of(job()), **run or {}), timezone.now()
        row = {"name": "<b>train</b>", "count": 3, "finished": 2, "failed": 1, "mean_seconds": 1, "longest_seconds": 2}
        usual = {
            "peak_cpu": 0.3,
            "peak_memory": GIB,
            "groups": [group(HEAD), group()],
            "series": {"step": 2, "times": [10, 15], "groups": {HEAD: {"cpu": [1, 2]}, "workers": {"cpu": [None, 3]}}},
            "work": {"tasks": [row], "actors": [], "counts_truncated": True, "final": True},
            "demand": {"cpu": 1, "memory": 0},
            "first_read_at": now - timedelta(minutes=1),
            "last_read_at": now,
            "complete": True,
        }
        RunUsage.objects.create(run=made, **usual | fields)
        return made

    return make


def test_over_the_api(measured, bearer):
    run = measured()

    usage = bearer("viewer").get(f"/api/v1{run.get_absolute_url()}usage/").json()

    assert (usage["peak"], peak_of(run)) == ({"cpu": 0.3, "memory": GIB}, Peak(0.3, GIB))
    assert [(found["role"], found["series"]["cpu"]) for found in usage["groups"]] == [
        ("head", [1, 2]),
        ("worker", [None, 3]),
    ]
    assert usage["groups"][1]["summary"] == "used 0.3 of 4 CPUs and 1.1 of 16 GiB"
    assert (usage["right_size"]["verdict"], usage["right_size"]["changes"]["head_memory_limit"]) == ("smaller", "2Gi")
    assert (usage["times"], usage["tasks"][0]["failed"], usage["counts_truncated"]) == ([10, 15], 1, True)


def test_the_page_says_which_sizes_are_requests_and_which_limits(measured, signed_in):
    run = measured(groups=[group(HEAD), group(size={"cpu_limit": None})])

    page = signed_in("developer").get(run.get_absolute_url()).text

    assert "(CPU limit, memory limit)" in page
    assert "(CPU request, memory limit)" in page
    assert "Requested size" in page


def test_the_tab_and_the_card(measured, signed_in):
    url, developer = measured().get_absolute_url(), signed_in("developer")

    card, tab = (developer.get(url + path).text for path in ("", "usage/"))

    assert all("used 0.3 of 4 CPUs and 1.1 of 16 GiB" in page and BUTTON in page for page in (card, tab))
    assert "&lt;b&gt;train" in tab
    assert "Ray has truncated its list" in tab
    assert BUTTON not in signed_in("viewer").get(url).text


@pytest.mark.parametrize(
    ("run", "usage", "said"),
    [
        ({}, {"shared": True}, "shared Ray cluster"),
        ({"ended_at": None, "status": "running"}, {"complete": False}, "once it has ended"),
        ({"status": "stopped"}, {}, "did not succeed"),
    ],
)
def test_where_no_size_is_offered(measured, signed_in, bearer, run, usage, said):
    url = measured(run, **usage).get_absolute_url()

    page, reply = signed_in("developer").get(url).text, bearer("developer").post(f"/api/v1{url}right-size/")

    assert (said in page, BUTTON in page) == (True, False)
    assert (reply.status_code, said in reply.text) == (409, True)


def test_a_run_from_before_it_was_measured_says_so(make_run, signed_in, bearer):
    run = make_run()

    usage = bearer("viewer").get(f"/api/v1{run.get_absolute_url()}usage/").json()

    assert (usage["peak"], usage["reason"], usage["tasks"]) == ({"cpu": None, "memory": None}, "too-late", [])
    assert usage["explanation"] in signed_in("viewer").get(f"{run.get_absolute_url()}usage/").text
    assert peak_of(run) is None


def test_it_goes_with_its_run(measured):
    measured().delete()
    assert not RunUsage.objects.exists()


def test_a_viewer_cannot_run_it_again(measured, signed_in, bearer):
    url = f"{measured().get_absolute_url()}right-size/"
    assert (signed_in("viewer").post(url).status_code, bearer("viewer").post(f"/api/v1{url}").status_code) == (403, 403)
