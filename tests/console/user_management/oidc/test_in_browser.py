"""Single sign-on, in a browser, against a real provider."""

import pytest
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.console import RunningConsole, free_port
from tests.support.identity_provider import IdentityProvider

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def provider(tmp_path_factory, port):
    with IdentityProvider(tmp_path_factory.mktemp("provider"), f"http://127.0.0.1:{port}") as running:
        yield running


@pytest.fixture(scope="module")
def console(tmp_path_factory, provider, port):
    settings = provider.settings | {"RAYDECK_OIDC_NAME": "Staff login", "RAYDECK_OIDC_ADMIN_GROUP": "platform"}
    with RunningConsole(tmp_path_factory.mktemp("console"), settings, port=port) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="module")
def api(console, control_plane):
    api = Api(console.url, console.manage("token", "admin").strip())
    for path, body in {
        "clusters/": {"name": "test", "kubeconfig": control_plane.kubeconfig},
        "teams/": {"name": "ml", "oidc_group": "/research/ml"},
        "grants/": {"team": "ml", "role": "viewer", "cluster": "test", "namespace": "team-a"},
    }.items():
        assert api.request("POST", path, json=body).status == 201
    return api


@pytest.fixture
def at_the_provider(new_page, console, api):
    def arrive(wanted="/"):
        page = new_page(console.url)
        page.goto(wanted)
        page.get_by_role("link", name="Continue with Staff login").click()
        return page

    return arrive


@pytest.fixture
def sign_in(at_the_provider, console):
    def signed_in(subject, wanted="/"):
        page = at_the_provider(wanted)
        page.locator("[name=login]").fill(subject)
        page.locator("[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(f"{console.url}/**")
        return page

    return signed_in


def test_a_group_brings_its_teams_roles_for_as_long_as_it_lasts(api, provider, sign_in):
    provider.know("1", preferred_username="researcher", email="r@example.com", groups=["/research/ml", "staff"])

    page = sign_in("1", "/clusters/test/rayjobs/")

    assert page.url.endswith("/clusters/test/rayjobs/")
    expect(page.get_by_role("heading", name="Ray jobs")).to_be_visible()
    user = api.get("users/researcher/")
    assert (user["sign_in"], user["teams"], user["is_administrator"]) == ("provider", ["ml"], False)

    provider.know("1", preferred_username="renamed", email="r@example.com", groups=["staff"])
    assert sign_in("1").request.get("/clusters/test/rayjobs/").status == 404
    assert page.request.get("/clusters/test/rayjobs/").status == 404
    assert api.get("users/researcher/")["teams"] == []


def test_being_known_to_the_provider_is_not_enough(api, provider, sign_in):
    provider.know("2", preferred_username="admin", groups=["staff"])

    page = sign_in("2")

    expect(page.get_by_text("none of your groups has access here")).to_be_visible()
    assert page.request.get("/api/v1/account/").status == 401
    assert api.get("users/admin/")["sign_in"] == "link"
    (refusal,) = api.get("audit/?action=user.sign-in&refused=true")["results"]
    assert refusal["after"]["groups"] == ["staff"]


def test_the_administrators_group_administers(provider, sign_in):
    provider.know("3", preferred_username="engineer", groups=["platform"])
    expect(sign_in("3", "/people/").get_by_role("link", name="engineer")).to_be_visible()


def test_cancelling_at_the_provider_comes_back_with_the_cause(at_the_provider):
    page = at_the_provider()
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_text("identity provider failed (access_denied)")).to_be_visible()


def test_an_answer_meant_for_another_browser_signs_nobody_in(console, new_page, api):
    page = new_page(console.url)
    page.goto("/oidc/callback/?code=some&state=other")
    expect(page.get_by_text("not begun in this browser")).to_be_visible()
    assert page.request.get("/api/v1/account/").status == 401
