import re
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from tests.deploy import visiting
from tests.support.forwarding import forwarded

pytestmark = pytest.mark.live


def test_everything_stays_on_the_forwarded_port(console, tokens, new_page, kube, namespace):
    with forwarded(console.port) as port:
        url, asked = f"http://localhost:{port}", []
        page = new_page(url)
        page.context.on("request", lambda request: asked.append(request.url))
        page.goto(console.call(call_command, "link", "admin", "--url", url).strip())
        page.goto(visiting.see_a_ray_cluster_appear(page, kube, namespace))
        expect(page.locator("#ray-address")).to_contain_text(f"{url}/api/v1/clusters/test/")

        dashboard = visiting.open_dashboard(page)
        expect(dashboard).to_have_url(re.compile(rf"^http://ray-[0-9a-f]+\.localhost:{port}/$"))
        expect(dashboard.locator("body")).to_contain_text(visiting.FROM_THE_API_SERVER)
        visiting.sign_out(page)
        assert {urlsplit(address).port for address in asked if address.startswith("http")} == {port}
