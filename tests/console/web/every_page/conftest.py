"""A running console whose database holds one of everything. Its cluster does not answer, as the pages say."""

import json

import pytest

from tests.console.web.every_page.pages import DESK, expected_statuses
from tests.support.cast import PASSWORD
from tests.support.console import RunningConsole

LONG_TEXT = "an-unbroken-word-" * 11
_STOCK = f"""
import json
from tests.console.accounts.routes.walking import readable_paths
from tests.console.accounts.routes.world import FullWorld
from django.utils import timezone
from colocation.core.amounts import Amounts
from colocation.usage import history
from console.accounts.models import User
from console.clusters.models import Cluster
User.objects.all().delete()
world = FullWorld({LONG_TEXT!r})
history.add(Cluster.objects.get(name="test"), {{"": {{"used": Amounts(1.5)}}}}, timezone.now())
print(json.dumps([world.tokens["admin"], readable_paths(world)]))
"""


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    console = RunningConsole(tmp_path_factory.mktemp("stocked"))
    console.manage("prepare")
    console.token, paths = json.loads(console.manage("shell", "--no-imports", "-c", _STOCK))
    console.paths = [path for path, status in expected_statuses(paths).items() if status == 200]
    with console:
        yield console
    assert "Traceback" not in console.output, console.output


@pytest.fixture
def page(new_page, stocked):
    page = new_page(stocked.url)
    page.set_viewport_size(DESK)
    page.goto("/sign-in/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator("#main").wait_for()
    return page


@pytest.fixture
def visits(page, stocked):
    """Opens each page in turn, and gives its path."""

    def visit():
        for path in stocked.paths:
            reply = page.goto(path)
            assert (reply.status, reply.request.redirected_from) == (200, None), path
            yield path

    return visit()
