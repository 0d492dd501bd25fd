"""What only a browser does: sending a form again on a reload, and telling its time zone."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.ray_mgmt.samples import unique

pytestmark = pytest.mark.live


def test_reloading_a_new_token_makes_no_other(page, api):
    name = unique("pipeline")
    page.goto("/people/service-accounts/new/")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Create the service account").click()
    page.locator("#main").get_by_role("link", name="Tokens", exact=True).click()
    page.get_by_label("Name", exact=True).fill("nightly")
    page.get_by_role("button", name="Create the token").click()
    expect(page.locator("#new-token")).to_contain_text("rd_")

    page.reload()

    assert api.get(f"users/{name}/tokens/")["count"] == 1
    expect(page.locator("#new-token")).to_have_count(0)


def test_the_audit_log_is_filtered_by_the_readers_dates(page_as, new_page, console, api):
    name = unique("team")
    api.request("POST", "teams/", json={"name": name})
    at = datetime.fromisoformat(api.get(f"audit/?search={name}")["results"][0]["at"])
    # At any moment one of these is on another day than UTC.
    zone = "Pacific/Kiritimati" if at.hour >= 11 else "Pacific/Pago_Pago"
    day = at.astimezone(ZoneInfo(zone)).date()
    page = new_page(console.url, timezone_id=zone, storage_state=page_as("admin").context.storage_state())

    page.goto(f"/audit/?search={name}&since={day}&until={day + timedelta(days=1)}")
    expect(page.get_by_role("cell", name="team.create")).to_be_visible()

    page.locator("[name=until]").fill(str(day))
    expect(page.get_by_role("cell", name="team.create")).to_have_count(0)
