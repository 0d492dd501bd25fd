"""A second console on the sandbox signs people in through a real identity provider."""

import re

import pytest
import requests

from console.core.documents import write_documents
from tests.e2e.sandboxed import add_sandbox, administrator_of
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.e2e.workbench.test_history import DEFAULT_RAY
from tests.ray_mgmt.samples import obj
from tests.support.api import Api
from tests.support.console import RunningConsole, free_port
from tests.support.identity_provider import IdentityProvider
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(2 * BUILD_SECONDS), pytest.mark.usefixtures("kuberay")]

# Saves waiting the ten minutes between two refreshes.
MAKE_REFRESH_DUE = """
from django.utils import timezone
from console.accounts.models import RefreshToken
assert RefreshToken.objects.update(due_at=timezone.now()) == 1
"""


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def provider(tmp_path_factory, port):
    with IdentityProvider(tmp_path_factory.mktemp("provider"), f"http://127.0.0.1:{port}") as running:
        yield running


@pytest.fixture(scope="module")
def sso_console(tmp_path_factory, provider, port):
    with RunningConsole(tmp_path_factory.mktemp("sso-console"), provider.settings, port=port) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="module")
def administrator(sso_console, kubeconfig):
    api = administrator_of(sso_console)
    add_sandbox(api, kubeconfig.read_text())
    return api


def post(api, path, **body):
    reply = api.request("POST", path, json=body)
    assert reply.status in {200, 201}, reply.data
    return reply.json()


def sign_in(console, subject):
    """Fills in the provider's two forms, for the name and for consent."""
    with requests.Session() as browser:
        reply = browser.get(f"{console.url}/oidc/sign-in/")
        for _form in range(2):
            prompt = re.search(r'name="prompt" value="(\w+)"', reply.text)[1]
            reply = browser.post(reply.url, {"prompt": prompt, "login": subject})
        assert browser.get(f"{console.url}/api/v1/account/").status_code == 200, reply.text


def test_a_removed_users_token_submits_nothing_and_a_service_accounts_still_does(
    sso_console, administrator, provider, namespace
):
    eventually(lambda: namespace in [item["name"] for item in administrator.get(f"{CLUSTER}/namespaces/")["results"]])
    post(administrator, "teams/", name="ml", oidc_group="ml")
    post(administrator, "service-accounts/", username="nightly")
    for holder in ({"team": "ml"}, {"user": "nightly"}):
        post(administrator, "grants/", **holder, role="developer", cluster="sandbox", namespace=namespace)
    provider.know("1", preferred_username="ada", groups=["ml"])
    sign_in(sso_console, "1")
    ada, nightly = (
        Api(sso_console.url, post(administrator, f"users/{name}/tokens/", name="script")["token"])
        for name in ("ada", "nightly")
    )
    manifest = write_documents(obj("RayCluster", "shared", namespace, spec=DEFAULT_RAY))
    ada.succeed(ada.send_yaml(f"{CLUSTER}/manifests/", manifest))
    ray = f"{CLUSTER}/namespaces/{namespace}/rayclusters/shared/"
    eventually(lambda: ada.request("GET", f"{ray}ray/api/version").status == 200, START_SECONDS)
    jobs = f"{ray}ray/api/jobs/"

    def submit(api, name):
        return api.request("POST", jobs, json={"submission_id": name, "entrypoint": "true"}).status

    assert submit(ada, "before") == 200

    provider.remove("1")
    sso_console.manage("shell", "-c", MAKE_REFRESH_DUE)
    eventually(lambda: ada.request("GET", "account/").status == 401, 120)

    assert [submit(ada, "after") for _attempt in range(3)] == [401] * 3
    assert submit(nightly, "pipeline") == 200
    nightly.wait_for(f"{jobs}pipeline", START_SECONDS, status="SUCCEEDED")
    submitters = {job["submission_id"]: job["metadata"]["raydeck.io/submitter"] for job in nightly.get(jobs)}
    assert submitters == {"before": "ada", "pipeline": "nightly"}
    (refusals,) = administrator.get("audit/?action=token.use")["results"]
    assert refusals["count"] == 4


def test_a_sign_in_link_ends_when_its_user_is_disabled(sso_console, administrator):
    def link():
        return post(administrator, "users/grace/link/")["url"]

    def signs_in(address):
        with requests.Session() as browser:
            csrf_token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(address).text)[1]
            browser.post(address, {"csrfmiddlewaretoken": csrf_token})
            return browser.get(f"{sso_console.url}/api/v1/account/").status_code == 200

    post(administrator, "users/", username="grace")
    earlier = link()
    for is_active in (False, True):
        assert administrator.request("PATCH", "users/grace/", json={"is_active": is_active}).status == 200

    assert (signs_in(earlier), signs_in(link())) == (False, True)
    assert len(administrator.get("audit/?action=sign-in-link.use&refused=true")["results"]) == 1
