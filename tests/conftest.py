"""Fixtures for tests marked `live`. One control plane and one console, inside this process, serve the whole run.

A test that stops or breaks either makes its own. Objects go in a fresh `namespace`, or under unique names in
`team-a`, where the cast's developer and viewer have their roles.
"""

import uuid

import pytest
from django.db import connection
from django.utils import timezone, translation
from playwright.sync_api import expect, sync_playwright

from console.accounts.access import Access
from console.accounts.models import User
from console.accounts.sign_in_links import ensure_first_user
from console.accounts.tokens import create_token
from console.clusters.models import Cluster
from console.core.paths import PROJECT_DIR
from console.mirror.models import Sync
from console.mirror.registry import WATCHED
from console.provisioning.assets import compile_translations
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
from tests.support.in_process import InProcessConsole
from tests.support.kueue import kueue_cluster_in
from tests.support.postgres import USER, Postgres
from tests.support.waiting import eventually

# In milliseconds. On a busy machine, a page that renders a chart with Helm can pass Playwright's default.
_BROWSER_TIMEOUT = 90_000
expect.set_options(timeout=_BROWSER_TIMEOUT)
_CONSOLE = pytest.StashKey[InProcessConsole]()


def pytest_sessionstart(session):
    """Once, before the other processes start: any test may ask for Chinese."""
    if not hasattr(session.config, "workerinput"):
        compile_translations(PROJECT_DIR / "locale", PROJECT_DIR / "locale")


# Before `-m` selects by the marks, and xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"browser", "kueue"} & set(item.fixturenames) and not _has_mark(item, "journey", "e2e"):
            item.add_marker("slow")
        # One process takes all of these, so that one API server is enough. Two consoles on it would act on each
        # other's objects.
        shares = "control_plane" in item.fixturenames and not _has_mark(item, "slow")
        item.add_marker(pytest.mark.xdist_group("api-server" if shares else item.nodeid.partition("::")[0]))
    if connection.vendor == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if not _repeats_on_postgresql(item)])
        items[:] = filter(_repeats_on_postgresql, items)
    # Together, so that the console seldom has to pause.
    items.sort(key=_uses_console)


def _has_mark(item, *names):
    return any(map(item.get_closest_marker, names))


def _uses_console(item):
    return "in_process_console" in item.fixturenames


def _repeats_on_postgresql(item):
    if _uses_console(item):
        return not _has_mark(item, "slow")
    return _has_mark(item, "django_db") or {"db", "transactional_db"} & set(item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    console = item.config.stash.get(_CONSOLE, None)
    if console and console.is_paused and _uses_console(item):
        resumed_at = timezone.now()
        console.resume()
        _wait_for_mirror(console, resumed_at)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    try:
        return (yield)
    finally:
        if console := item.config.stash.get(_CONSOLE, None):
            if not (nextitem and _uses_console(nextitem)):
                console.pause()
            logged, console.tracebacks[:] = "\n".join(console.tracebacks), []
            assert not logged, logged


def _wait_for_mirror(console, since):
    listed = Sync.objects.filter(cluster__name="test", since__gte=since)
    if console.call(Cluster.objects.filter(name="test").exists):
        eventually(lambda: console.call(listed.count) == len(WATCHED), 90)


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
def in_process_console(request, tmp_path_factory, charts_dir, django_db_blocker, django_db_setup):
    """A test fails if it logs an exception. It must stop before `django_db_setup` ends, which changes the settings."""
    folder = tmp_path_factory.mktemp("console")
    database = folder / "raydeck.sqlite3"
    if connection.vendor == "postgresql":
        request.getfixturevalue("postgres").new_database(database := "in_process")
    with InProcessConsole(folder, database, charts_dir, django_db_blocker) as running:
        request.config.stash[_CONSOLE] = running
        yield running


@pytest.fixture(scope="session")
def console(in_process_console):
    """Tests that need the real processes put a RunningConsole in its place."""
    return in_process_console


@pytest.fixture(scope="session")
def tokens(in_process_console, control_plane):
    """Registers the control plane as the cluster `test`, on the least RBAC with add-ons, and makes the cast."""
    console, began = in_process_console, timezone.now()
    console.call(ensure_first_user)
    token = console.call(lambda: create_token(Access.system("test"), User.objects.get(), "set-up")[1])
    kubeconfig = least_privileged(control_plane, "addons")
    reply = Api(console.url, token).request("POST", "clusters/", json={"name": "test", "kubeconfig": kubeconfig})
    assert reply.status == 201, reply.data
    _wait_for_mirror(console, began)
    return console.call(cast.make_cast, "test")


@pytest.fixture(scope="session")
def api_as(console, tokens):
    return lambda user: Api(console.url, tokens[user])


@pytest.fixture(scope="session")
def api(api_as):
    return api_as("admin")


@pytest.fixture(scope="module")
def kueue(api, tmp_path_factory):
    """A second cluster, where the real Kueue and KubeRay run. The console has the least RBAC for Ray there."""
    with kueue_cluster_in(tmp_path_factory.mktemp("kueue")) as cluster:
        kubeconfig = least_privileged(cluster.plane, "ray")
        reply = api.request("POST", "clusters/", json={"name": cluster.name, "kubeconfig": kubeconfig})
        assert reply.status == 201, reply.data
        yield cluster
        assert api.request("DELETE", f"clusters/{cluster.name}/").status == 204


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
        contexts[-1].set_default_timeout(_BROWSER_TIMEOUT)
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
        # Menus open only once the scripts have run.
        page.wait_for_load_state()
        return page

    return signed_in


@pytest.fixture
def page(page_as):
    return page_as("admin")


@pytest.fixture(autouse=True)
def default_language():
    """Django leaves a request's language active on its thread, which with the test client is every test's."""
    yield
    translation.deactivate()
