import pytest
from django.test import Client

from addons.releases.models import Installation
from console.accounts.models import User
from console.clusters.models import Cluster
from ray_mgmt.history.models import JobRun
from tests.console.accounts.routes.world import FullWorld
from tests.ray_mgmt.diagnosis.world import operator


@pytest.fixture
def world(db):
    return FullWorld()


def browser_of(name):
    client = Client()
    client.force_login(User.objects.get(username=name))
    return client


def next_step(name):
    steps = browser_of(name).get("/api/v1/clusters/test/checklist/").json()["steps"]
    return next(((step["name"], step["url"]) for step in steps if not step["done"]), None)


def is_shown(client, path="/clusters/test/"):
    return b'id="checklist"' in client.get(path).content


def test_it_leads_step_by_step_and_ends_with_a_job_that_succeeds(world):
    run = JobRun.objects.get()
    JobRun.objects.all().delete()
    Installation.objects.all().delete()
    assert next_step("admin") == ("kuberay", "/clusters/test/addons/kuberay/configure/")
    assert next_step("developer") == ("kuberay", "")

    world.put(*operator())
    assert next_step("developer") == ("job", "/clusters/test/rayjobs/new/")
    assert is_shown(browser_of("admin"), "/clusters/test/addons/kuberay/")
    assert not is_shown(browser_of("admin"), "/clusters/test/addons/koordinator/")

    run.save()
    assert next_step("developer") == ("result", run.get_absolute_url())
    assert next_step("neighbour")[0] == "job"
    assert is_shown(browser_of("developer"))

    JobRun.objects.update(status="succeeded")
    assert next_step("developer") is None
    assert not is_shown(browser_of("developer"))


def test_it_is_not_for_viewers_or_those_who_hid_it(world):
    tired = browser_of("developer")
    tired.cookies["hide-checklist"] = "1"

    assert not is_shown(tired)
    assert not is_shown(browser_of("viewer"))


def test_with_no_cluster_an_administrator_has_it_on_the_first_page(world):
    assert not is_shown(browser_of("admin"), "/clusters/")
    Cluster.objects.all().delete()

    assert is_shown(browser_of("admin"), "/clusters/")
    assert not is_shown(browser_of("outsider"), "/clusters/")
