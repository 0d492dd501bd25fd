import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.web.every_page.pages import DESK, PHONE
from tests.support.axe import serious_faults
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(1200)]

OUT_OF_REACH = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary, [data-bs-toggle]")]
    .filter((item) => item.checkVisibility() && !item.disabled && (item.tabIndex < 0 || item.matches("a:not([href])")))
    .map((item) => item.outerHTML.slice(0, 120))"""

WRAPPED_TIMES = """() => [...document.querySelectorAll("time")].filter((time) => {
    const text = new Range();
    text.selectNodeContents(time);
    return new Set([...text.getClientRects()].map((line) => line.top)).size > 1;
}).map((time) => `The time ${time.textContent} takes more than one line.`)"""
CLIPPED_BUTTONS = """() => [...document.querySelectorAll("main .btn")]
    .filter((button) => button.scrollWidth > button.clientWidth + 1)
    .map((button) => `The button ${button.textContent.trim()} is narrower than its words.`)"""


def look(page, path, how):
    if folder := os.environ.get("RAYDECK_SCREENSHOTS"):
        name = re.sub(r"\W+", "-", path.replace("/clusters/test", "")).strip("-") or "overview"
        page.screenshot(path=Path(folder) / "pages" / f"{how}-{name}.png", full_page=True, animations="disabled")


def test_each_is_accessible_in_both_themes_and_fits_a_phone(page, visits):
    faults = {}
    for path in visits:
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        look(page, path, "desk")
        faults[path] = serious_faults(page) + page.evaluate(OUT_OF_REACH) + page.evaluate(WRAPPED_TIMES)
        page.set_viewport_size(PHONE)
        page.evaluate("document.documentElement.dataset.bsTheme = 'dark'")
        look(page, path, "phone")
        if not eventually_fits(page):
            faults[path].append("It is wider than a phone.")
        faults[path] += page.evaluate(CLIPPED_BUTTONS)
        page.set_viewport_size(DESK)

    assert len(faults) > 70
    assert not any(faults.values()), "\n".join(f"{path}: {fault}" for path, found in faults.items() for fault in found)


def eventually_fits(page):
    """A chart is drawn again a moment after the window has changed."""
    for _try in range(10):
        if page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
            return True
        page.wait_for_timeout(100)
    return False


def test_the_dialogs_and_the_sign_in_page_are_accessible(page):
    page.goto("/account/tokens/")
    page.get_by_label("Name", exact=True).fill("ci")
    page.get_by_role("button", name="API call").click()
    expect(page.locator("#api-call pre")).to_be_visible()
    look(page, "call", "desk")
    faults = serious_faults(page)
    page.keyboard.press("Escape")
    page.keyboard.press("Control+k")
    page.keyboard.type("demo")
    expect(page.get_by_role("option").first).to_be_visible()
    look(page, "search", "desk")
    faults += serious_faults(page)
    page.context.clear_cookies()
    page.goto("/sign-in/")

    assert faults + serious_faults(page) == []


def test_the_page_that_says_the_cluster_is_down_is_accessible(page):
    assert page.goto("/clusters/test/addons/kuberay/drift/").status == 503
    assert serious_faults(page) == []


def test_the_charts_of_colocation_show_its_samples(page):
    page.goto("/clusters/test/colocation/")

    expect(page.locator("#charts canvas")).to_have_count(5)
    expect(page.locator("#charts .u-series", has_text="Used").first).to_contain_text("1.5")


def test_axe_can_fail(page):
    # In a sheet, since a live update would put the heading's own style back.
    page.evaluate("document.styleSheets[0].insertRule('h1 { color: #eee !important }')")

    assert "color-contrast" in serious_faults(page)[0]


def test_a_time_stays_on_one_line_in_a_narrow_column(page):
    page.goto("/audit/")
    page.evaluate("document.styleSheets[0].insertRule('time { display: block; width: 1px }')")
    assert page.evaluate(WRAPPED_TIMES) == []

    page.evaluate("document.styleSheets[0].insertRule('time { white-space: normal !important }')")
    assert page.evaluate(WRAPPED_TIMES)


def test_a_short_window_hides_neither_the_focus_nor_the_foot_of_the_menu(page):
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto("/clusters/test/rayjobs/new/")
    expect(page.locator("#theme-switch")).to_be_in_viewport()

    bar = page.locator("#compose > .sticky-bottom")
    page.get_by_label("Name", exact=True).focus()
    while not bar.locator(":focus").count():
        # The page scrolls smoothly.
        eventually(lambda: page.locator(":focus").bounding_box()["y"] < bar.bounding_box()["y"], 30)
        page.keyboard.press("Tab")
