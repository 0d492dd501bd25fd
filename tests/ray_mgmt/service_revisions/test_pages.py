"""Replacing a service's code and going back, in a browser."""

import os

import pytest
from playwright.sync_api import expect

from tests.ray_mgmt.changes.test_pages import press
from tests.ray_mgmt.service_revisions.serving import Service

pytestmark = pytest.mark.live


def test_a_folder_replaces_a_script_and_a_rollback_asks_first(api, kube, namespace, page, tmp_path):
    def photograph(name):
        if folder := os.environ.get("RAYDECK_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/service-{name}.png", full_page=True)

    service, fields = Service(api, kube, namespace), {"namespace": namespace, "name": "demo", "script": "app = 1\n"}
    api.succeed(api.request("POST", "clusters/test/rayservices/", json=fields))
    service.report(("blue", "RUNNING"))
    service.wait_for_states("serving")
    for name, text in {"server.py": "app = '<b>2</b>'", ".gitignore": ".env", ".env": "hush"}.items():
        (tmp_path / name).write_text(text)

    page.goto(f"/{service.path}")
    page.click("#replace-code")
    press(page, "Review the changes")
    expect(page.locator("#no-change")).to_be_visible()
    page.locator("#folder").set_input_files(tmp_path)
    expect(page.locator("#folder-note")).to_contain_text("2 files")
    press(page, "Review the changes")
    expect(page.locator("#id_import_path_notes")).to_contain_text("not among the files")
    page.get_by_label("Import path").fill("server:app")
    press(page, "Review the changes")
    expect(page.locator("#review")).to_contain_text("+app = '<b>2</b>'")
    photograph("code")
    press(page, "Apply the changes")
    expect(page.locator("#revision-2")).to_contain_text("Deploying", timeout=60_000)

    service.report(("blue", ""), ("green", "DEPLOY_FAILED"))
    expect(page.locator("#revision-2")).to_contain_text("Failed")
    expect(page.locator("#revision-1")).to_contain_text("Serving")
    photograph("failed")
    page.get_by_role("link", name="Roll back to 1").click()
    expect(page.get_by_text("This changes what answers its live traffic.")).to_be_visible()
    photograph("rollback")
    assert service.mounted != [{"main.py": "app = 1\n"}]
    press(page, "Roll back")
    expect(page.locator("#revision-3")).to_contain_text("Back to revision 1", timeout=60_000)
    assert service.mounted == [{"main.py": "app = 1\n"}]
    page.get_by_role("link", name="All revisions").click()
    photograph("revisions")
    page.get_by_role("link", name="Revision 2", exact=True).click()
    expect(page.locator("#code-changes")).to_contain_text("-app = 1")
    photograph("revision")
    page.goto(f"/{service.path}revisions/")
    page.get_by_role("link", name="Roll back to 1").click()
    press(page, "Roll back")
    expect(page.locator(".finding").first).to_contain_text("already has")
