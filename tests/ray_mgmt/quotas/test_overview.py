"""All teams' quotas on the list of namespaces, and amounts that suggest a wrong unit."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from ray_mgmt.quotas import objects, review
from ray_mgmt.quotas.enforcers import Enforcers
from ray_mgmt.quotas.queries import work_in
from ray_mgmt.quotas.quota import Quota
from tests.colocation.world import node
from tests.console.accounts.routes.walking import Caller
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.quotas.test_pages import KUEUE, PAGE, read, stored, world  # noqa: F401

LIST = "/clusters/test/namespaces/"


def team(name, quota, *, memory="0", queued=True):
    """A namespace with its quota's objects."""
    yield thing("Namespace", name, namespace="", metadata={"uid": name}, status={"phase": "Active"})
    if queued:
        reserved = [{"name": objects.DEFAULT_FLAVOR, "resources": [{"name": "memory", "total": memory}]}]
        yield stored(objects.cluster_queue(name, quota, ()))
        own = stored(objects.local_queue(name)) | {"status": {"flavorsReservation": reserved}}
    else:
        own = stored(objects.resource_quota(name, quota, None, queued=False))
    own["metadata"]["uid"] = f"quota-of-{name}"
    yield own


def line_of(page, name):
    row = page.partition(f'<tr id="quota-{name}">')[2].partition("</tr>")[0]
    return " ".join(strip_tags(row).split())


def test_the_list_shows_each_teams_quota_to_those_with_a_role_there(world):  # noqa: F811
    waiting = thing("Workload", "next", namespace="team-a", spec={"queueName": "default", "podSets": []})
    world.put(KUEUE, waiting, *team("team-a", Quota(cpu="2", memory="3Gi", borrow=True), memory="4Gi"))
    world.put(*team("team-b", Quota(memory="8Gi", lend=True), memory="1Gi"))
    world.put(*team("team-c", Quota(cpu="5"), queued=False))

    everything, own = read(world, "operator", LIST).text, read(world, "developer", LIST).text

    assert [line_of(everything, name) for name in ("team-a", "team-b", "team-c")] == [
        "team-a CPU 0 / 2 Memory 4 GiB / 3 GiB Borrowing Borrow what others lend 1",
        "team-b Memory 1 GiB / 8 GiB Lend what is idle —",
        "team-c CPU 0 / 5 Not a queue —",
    ]
    assert line_of(own, "team-a") == line_of(everything, "team-a")
    assert "team-b" not in own


def test_more_teams_take_no_more_queries(world):  # noqa: F811
    world.put(KUEUE)
    browser = Caller("operator").browser

    def queries_with(count):
        world.put(*(obj for number in range(count) for obj in team(f"more-{number}", Quota(cpu="1"))))
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(LIST).text.count('id="quota-more-') == count
        return len(queries)

    _first, few, many = map(queries_with, (2, 2, 12))
    assert few == many


def test_a_namespaces_page_names_resources_and_priorities_in_the_readers_language(world):  # noqa: F811
    world.put(KUEUE, *team("team-a", Quota(memory="3Gi")))

    page = Caller("operator").browser.get(PAGE, headers={"Accept-Language": "zh-CN"}).text

    assert {"内存", "低", "普通"} <= set(words := strip_tags(page.replace("<", " <")).split())
    assert not {"memory", "low,", "normal"} & set(words)


@pytest.mark.parametrize(
    ("quota", "in_review", "afterwards"),
    [
        (Quota(cpu="31", memory="124Gi"), [], []),
        (Quota(cpu="32"), ["quota-above-nodes"], []),
        (Quota(cpu="16000"), ["quota-above-nodes"], ["quota-above-nodes"]),
        (Quota(memory="64Ti"), ["quota-above-nodes"], ["quota-above-nodes"]),
        (Quota(cpu="0.016", memory="64Mi"), ["tiny-quota"] * 2, ["tiny-quota"] * 2),
        (Quota(cpu="0.001", borrow=True), [], []),
    ],
)
def test_an_amount_that_suggests_a_wrong_unit_is_pointed_out(world, quota, in_review, afterwards):  # noqa: F811
    world.put(KUEUE, node("one"), node("two"), *team("team-a", quota))
    now = Enforcers.mirrored(world.cluster, "team-a")

    reviewed = [finding.code for finding in review.consequences(now, quota, work_in(world.cluster, now))]
    standing = [finding["code"] for finding in read(world, "viewer", f"/api/v1{PAGE}quota/").json()["findings"]]

    about_units = {"tiny-quota", "quota-above-nodes"}
    assert [code for code in reviewed if code in about_units] == in_review
    assert [code for code in standing if code in about_units] == afterwards
