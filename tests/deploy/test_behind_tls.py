import re

import pytest
import urllib3
from playwright.sync_api import expect

from tests.deploy import visiting
from tests.deploy.proxies import DASHBOARD_DOMAIN, HOST, Front, ProxiedApi
from tests.support.console import RunningConsole

pytestmark = [pytest.mark.live, pytest.mark.slow]

CHECK = ("check", "--deploy", "--fail-level", "WARNING")


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    return Front(tmp_path_factory.mktemp("front"))


@pytest.fixture(scope="module")
def behind(tmp_path_factory, front):
    settings = {"RAYDECK_URL": front.url, "RAYDECK_PROXY_COUNT": 1, "RAYDECK_DASHBOARD_DOMAIN": DASHBOARD_DOMAIN}
    with RunningConsole(tmp_path_factory.mktemp("behind"), settings) as running:
        yield running
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="module")
def token(behind):
    return behind.manage("token", "admin").strip()


@pytest.fixture(scope="module", params=["nginx", "caddy"])
def proxied(request, front, behind, token, control_plane):
    with front.served_by(request.param, f"127.0.0.1:{behind.port}"):
        api = ProxiedApi(front, token)
        if not api.get("clusters/")["count"]:
            reply = api.request("POST", "clusters/", json={"name": "test", "kubeconfig": control_plane.kubeconfig})
            assert reply.status == 201, reply.data
        yield api


def test_djangos_deployment_checks_pass_only_behind_tls(behind, tmp_path):
    assert "no issues" in behind.manage(*CHECK)
    assert "security.W008" in RunningConsole(tmp_path).run(*CHECK).stderr


def test_plain_http_is_sent_to_the_public_address_except_for_probes(behind, front):
    reply = urllib3.request("GET", f"{behind.url}/clusters/?page=2", redirect=False)
    assert (reply.status, reply.headers["Location"]) == (301, f"{front.url}/clusters/?page=2")
    probe = urllib3.request("GET", f"{behind.url}/readyz", headers={"Host": "a-pod:8000"}, redirect=False)
    assert probe.status == 200


def test_the_api_tells_browsers_to_keep_to_tls(proxied):
    assert proxied.request("GET", "clusters/").headers["Strict-Transport-Security"].startswith("max-age=31536000")


def test_pages_websockets_and_the_dashboards_host(proxied, behind, front, new_page, kube, namespace):
    page = new_page(front.url, ignore_https_errors=True)
    page.goto(behind.manage("link", "admin", "--url", front.url).strip())
    page.goto(visiting.see_a_ray_cluster_appear(page, kube, namespace))
    expect(page.locator("#ray-address")).to_contain_text(f"{front.url}/api/v1/clusters/test/")

    dashboard = visiting.open_dashboard(page)
    expect(dashboard).to_have_url(re.compile(rf"^https://ray-[0-9a-f]+\.{DASHBOARD_DOMAIN}:{front.port}/$"))
    expect(dashboard.locator("body")).to_contain_text(visiting.FROM_THE_API_SERVER)
    cookies = {item["name"]: (item["domain"], item["secure"]) for item in page.context.cookies()}
    assert cookies == {
        "__Host-raydeck_session": (HOST, True),
        "__Host-raydeck_csrf": (HOST, True),
        "__Host-raydeck_dashboard": (urllib3.util.parse_url(dashboard.url).host, True),
        "time-zone": (HOST, True),
    }

    visiting.sign_out(page)
    assert dashboard.reload().status == 403


def test_the_printed_link_is_at_the_public_address(behind, front):
    assert f"    {front.url}/sign-in/" in behind.output
