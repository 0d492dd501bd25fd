import os
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.axe import serious_faults
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(1200)]

PHONE, DESK = {"width": 390, "height": 800}, {"width": 1440, "height": 900}
OUT_OF_REACH = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary, [data-bs-toggle]")]
    .filter((item) => item.checkVisibility() && !item.disabled && (item.tabIndex < 0 || item.matches("a:not([href])")))
    .map((item) => item.outerHTML.slice(0, 120))"""
ANSWERS = {
    "name": "by-call",
    "username": "by-call",
    "user": "viewer",
    "namespace": "team-a",
    "reason": "It's $(needed)",
    "script": "print(1)",
    "cron": "@daily",
    "pod": "head",
    "password": "correct horse battery",
    "again": "correct horse battery",
    "selector": "pool=b",
    "pod_selector": "app in (a, b)",
    "cpu_limit": "2",
    "kubeconfig": "a secret",
    "manifests": "apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: by-call}\nspec: {entrypoint: ls}",
}


def look(page, path, how):
    if folder := os.environ.get("RAYDECK_SCREENSHOTS"):
        name = re.sub(r"\W+", "-", path.replace("/clusters/test", "")).strip("-") or "overview"
        page.screenshot(path=Path(folder) / "pages" / f"{how}-{name}.png", full_page=True, animations="disabled")


def test_each_is_accessible_in_both_themes_and_fits_a_phone(page, visits):
    faults = {}
    for path in visits:
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        look(page, path, "desk")
        faults[path] = serious_faults(page) + page.evaluate(OUT_OF_REACH)
        page.set_viewport_size(PHONE)
        page.evaluate("document.documentElement.dataset.bsTheme = 'dark'")
        look(page, path, "phone")
        if not eventually_fits(page):
            faults[path].append("It is wider than a phone.")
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
    expect(page.locator("#equivalent pre")).to_be_visible()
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


def test_axe_can_fail(page):
    # In a sheet, since a live update would put the heading's own style back.
    page.evaluate("document.styleSheets[0].insertRule('h1 { color: #eee !important }')")

    assert "color-contrast" in serious_faults(page)[0]


def command_of(page, form):
    for name, answer in ANSWERS.items():
        for field in form.locator(f"[name={name}]:visible").all():
            if field.input_value():
                continue
            if field.evaluate("field => field.tagName") != "SELECT":
                field.fill(answer)
            elif name == "user":
                field.select_option(answer)
    form.get_by_role("button", name="API call").click(timeout=5000)
    expect(page.locator("#equivalent")).to_be_visible()
    shown = page.locator("#equivalent pre, #equivalent .finding").first.text_content()
    page.keyboard.press("Escape")
    return shown


def test_each_form_shows_a_call_that_the_api_takes(page, visits, stocked):
    """It comes last, since the calls empty the console."""
    commands = {
        (path, place): command_of(page, form)
        for path in visits
        for place, form in enumerate(page.locator("main form[method=post]:has(.card-footer)").all())
    }
    assert len(commands) > 30
    assert {where: text for where, text in commands.items() if not text.startswith("curl ")} == {}
    assert not any(ANSWERS[secret] in text for text in commands.values() for secret in ("password", "kubeconfig"))

    def run(command):
        script = f"curl() {{ command curl -sS -w '\\n%{{http_code}}' \"$@\"; }}\n{command}"
        env = {"PATH": os.environ["PATH"], "RAYDECK_TOKEN": stocked.token}
        body, _end, status = subprocess.check_output(["sh", "-c", script], env=env, text=True).rpartition("\n")
        return status, body

    # What is deleted goes last, and the cluster last of all.
    in_order = sorted(set(commands.values()), key=lambda text: ("-X DELETE" in text, -len(text)))
    replies = {text: run(text) for text in in_order if not re.search('": "<\\w+>"', text)}
    refused = {
        text: reply for text, reply in replies.items() if reply[0] not in {"200", "201", "202", "204", "409", "503"}
    }
    assert not refused, "\n\n".join(f"{text}\n{reply}" for text, reply in refused.items())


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
