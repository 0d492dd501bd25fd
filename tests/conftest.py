"""Fixtures for tests marked `live`. One control plane and one running console serve the whole run.

A test that stops or breaks either makes its own. Objects go in a fresh `namespace`, or under unique names in
`team-a`, where the cast's developer and viewer have their roles.
"""

import uuid

import pytest
from django.db import connection
from playwright.sync_api import expect, sync_playwright

from tests.support import cast
from tests.support.api import Api
from tests.support.browser import close, launch_chromium
from tests.support.cluster import (
    client_of,
    control_plane_in,
    install_ray_crds,
    least_privileged,
    make_namespace,
    stand_in,
)
from tests.support.console import RunningConsole
from tests.support.postgres import USER, Postgres

expect.set_options(timeout=90_000)


def pytest_collection_modifyitems(config, items):
    if connection.vendor == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)


def _uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """`new_database()` gives a test one of its own."""
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request, django_db_modify_db_settings_parallel_suffix):
    if connection.vendor == "postgresql":
        server = request.getfixturevalue("postgres")
        connection.settings_dict.update(PORT=server.port, USER=USER, PASSWORD=server.password)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """It has Ray's CRDs, but no operator and no nodes."""
    with control_plane_in(tmp_path_factory.mktemp("control-plane")) as plane:
        with client_of(plane) as kube:
            install_ray_crds(kube)
            make_namespace(kube, "team-a")
        yield plane


@pytest.fixture(scope="session")
def kube(control_plane):
    with client_of(control_plane) as client:
        yield client


@pytest.fixture
def namespace(kube):
    return make_namespace(kube, f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture(scope="session")
def charts_dir(tmp_path_factory):
    folder, chart = tmp_path_factory.mktemp("charts"), stand_in()
    (folder / chart.name).symlink_to(chart)
    return folder


@pytest.fixture(scope="session")
def console(tmp_path_factory, charts_dir):
    settings = {"RAYDECK_CHARTS_DIR": charts_dir, "RAYDECK_OPERATION_LEASE_SECONDS": 8}
    with RunningConsole(tmp_path_factory.mktemp("console"), settings) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="session")
def tokens(console, control_plane):
    """Registers the control plane as the cluster `test`, on the least RBAC with add-ons, and makes the cast."""
    admin = Api(console.url, console.manage("token", "admin").strip())
    kubeconfig = least_privileged(control_plane, "addons")
    reply = admin.request("POST", "clusters/", json={"name": "test", "kubeconfig": kubeconfig})
    assert reply.status == 201, reply.data
    return cast.make_cast_in(console, "test")


@pytest.fixture(scope="session")
def api_as(console, tokens):
    return lambda user: Api(console.url, tokens[user])


@pytest.fixture(scope="session")
def api(api_as):
    return api_as("admin")


# Not for the whole run: while Playwright is open, its event loop keeps Django's ORM out of this thread.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test if a script of theirs failed or broke the content security policy."""
    contexts, errors = [], []

    def open_page(base_url, **options):
        contexts.append(browser.new_context(base_url=base_url, viewport={"width": 1440, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return page

    yield open_page
    for context in contexts:
        close(context)
    assert not errors


@pytest.fixture
def page_as(new_page, console, tokens):
    def signed_in(user):
        page = new_page(console.url)
        page.goto("/sign-in/")
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(cast.PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#main")).to_be_visible()
        return page

    return signed_in


@pytest.fixture
def page(page_as):
    return page_as("admin")
