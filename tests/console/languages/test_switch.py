import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.live


def test_switching_to_chinese_and_back_stays_on_the_page(page):
    page.goto("/account/tokens/?kept=1")

    page.get_by_role("button", name="简体中文").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("API 令牌")
    expect(page).to_have_url("/account/tokens/?kept=1")
    # The browser keeps an age current, so it must word it as the server does.
    old = '<time id="age" data-style="age" datetime="2020-01-01T00:00:00Z"></time>'
    page.locator("main").evaluate("(main, html) => main.insertAdjacentHTML('beforeend', html)", old)
    expect(page.locator("#age")).to_have_text(re.compile(r"^\d+天$"))

    page.get_by_role("button", name="English").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("API tokens")


def test_it_asks_before_it_loses_what_was_typed(page):
    page.goto("/account/tokens/")
    page.get_by_label("Name").fill("half a na")

    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("button", name="简体中文").click()

    assert "will be lost" in asked.value.message
    expect(page.get_by_label("Name")).to_have_value("half a na")
