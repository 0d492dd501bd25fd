import re

import pytest
from playwright.sync_api import expect

from console.core.paths import PROJECT_DIR

STRICT = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "img-src": "'self' data:",
    "connect-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}
INLINE = re.compile(
    r"""\s(?:style|on[a-z]+|hx-on[\w:-]*)=["']|<style|<script(?![^>]*\s(?:src=|type="application/json))"""
)


def policy_of(reply):
    return dict(part.split(" ", 1) for part in reply["Content-Security-Policy"].split("; "))


@pytest.mark.parametrize("path", ["/clusters/", "/clusters/test/", "/admin/", "/api/v1/clusters/", "/no/such/page/"])
def test_pages_get_nothing_inline_and_nothing_from_elsewhere(signed_in, path):
    assert policy_of(signed_in("admin").get(path)) == STRICT


def test_only_the_sign_in_form_may_lead_to_another_host(db, client):
    assert policy_of(client.get("/sign-in/")) == {name: STRICT[name] for name in STRICT if name != "form-action"}


def test_no_template_holds_what_the_policy_would_block():
    templates = list(PROJECT_DIR.glob("templates/**/*.html"))
    assert templates
    assert [(path.name, found) for path in templates for found in INLINE.findall(path.read_text())] == []


@pytest.mark.live
def test_markup_that_got_into_a_page_has_no_effect(browser, console):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{console.url}/sign-in/")
        page.evaluate("""() => {
            window.blocked = new Set();
            addEventListener("securitypolicyviolation", (event) => blocked.add(event.effectiveDirective));
            document.body.append(document.createRange().createContextualFragment(`
                <script>window.ran = true<\\/script><style>#added { display: none }</style>
                <button id="added" style="display: none" onclick="window.ran = true">Added</button>`));
        }""")
        page.locator("#added").click()
        kinds = ["script-src-attr", "script-src-elem", "style-src-attr", "style-src-elem"]
        page.wait_for_function("(kinds) => kinds.every((kind) => blocked.has(kind))", arg=kinds)
        assert page.evaluate("window.ran") is None


@pytest.mark.live
def test_the_libraries_own_pages_work_under_it(page):
    """The `page` fixture fails on any breach."""
    for path in ("/admin/", "/admin/accounts/user/", "/admin/accounts/user/1/change/"):
        assert page.goto(path).status == 200
    page.goto("/api/v1/docs/")
    expect(page.locator(".opblock-tag").first).to_be_visible()
