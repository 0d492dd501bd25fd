from console.accounts.models import User
from tests.console.accounts.routes.walking import readable_paths
from tests.console.accounts.routes.world import FullWorld
from tests.console.web.every_page.pages import expected_statuses


def test_each_page_opens_unless_it_is_listed_with_a_reason(db, client):
    expected = expected_statuses(readable_paths(FullWorld()))
    client.force_login(User.objects.get(username="admin"))

    assert {path: client.get(path).status_code for path in expected} == expected
