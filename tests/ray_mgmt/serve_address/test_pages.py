"""The curl lines and the test request."""

import json
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from ray_mgmt.serve_address import proxy, send_test
from ray_mgmt.serve_address.examples import examples_in
from tests.console.accounts.routes.walking import own_routes

LLM = """
applications:
  - {import_path: "ray.serve.llm:build_openai_app", args: {llm_configs: [{model_loading_config: {model_id: tiny}}]}}
  - {name: file, route_prefix: /b, import_path: "ray.serve.llm:build_openai_app", args: {llm_configs: [llm.yaml]}}
"""


def test_the_address_hides_no_route_of_the_api():
    patterns = (route.pattern.replace("<plural:plural>", "rayservices") for route in own_routes())
    paths = {"/" + re.sub("<.*?>", "a", pattern) for pattern in patterns}
    assert "/api/v1/clusters/a/namespaces/a/rayservices/a/serve/" in paths
    assert list(filter(proxy._ROUTE.fullmatch, paths)) == []


def test_ray_serve_llm_gets_a_request_that_it_answers():
    chat, models = examples_in(LLM)
    assert (chat.method, chat.path, chat.body["model"]) == ("POST", "/v1/chat/completions", "tiny")
    assert (models.method, models.path) == ("GET", "/b/v1/models")


@pytest.mark.parametrize("config", ["", "{", "[1]", "applications: 1", "applications: [1, {route_prefix: '@x'}]"])
def test_a_broken_config_has_no_examples(config):
    assert examples_in(config) == []


@pytest.mark.live
def test_a_test_request_shows_bounded_text(console, api, api_as, serving, monkeypatch):
    def send(**fields):
        return api_as("developer").request("POST", f"{serving.path}test-request/", json=fields)

    assert api.get(serving.path)["address"] == f"{console.url}/api/v1/{serving.path}call"
    shown = send(method="PUT", path="/模 型#?secret=1", body="{}").json()
    echoed = json.loads(shown["text"])
    assert (shown["status"], shown["cut"], echoed["method"]) == (200, None, "PUT")
    assert echoed["target"] == "/%E6%A8%A1%20%E5%9E%8B%23?secret=1"
    (record,) = api.get("audit/?action=service.test")["results"][:1]
    assert record["after"] == {"method": "PUT", "path": "/%E6%A8%A1%20%E5%9E%8B%23"}
    assert [send(path="x").status, send(content_type="a\r\nb: c").status, send(path="/crash").status] == [400, 400, 503]
    assert send(path="/crash?late").json()["cut"] == "broken"
    monkeypatch.setattr(send_test, "LONGEST_TEXT", 8)
    shown = send(method="POST", path="/events", body="for ever").json()
    assert (shown["text"], shown["cut"]) == ("data: fo", "size")


@pytest.mark.live
def test_the_page_gives_a_working_line_and_shows_a_reply_as_text(page_as, tokens, serving):
    page = page_as("developer")
    page.goto(f"/{serving.path}")
    (line,) = page.locator("#service-address [data-application] pre").all_text_contents()
    environment = {"PATH": os.environ["PATH"], "RAYDECK_TOKEN": tokens["developer"]}
    assert json.loads(subprocess.check_output(["sh", "-c", line], env=environment))["from"] == "one"
    assert "/it's $(here)" in serving.serves[0].seen
    assert page.request.get(f"/api/v1/{serving.path}call/").status == 401

    page.get_by_role("link", name="Send a test request").click()
    page.get_by_label("Path").fill("/page")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator("#reply-status")).to_have_text("307")
    expect(page.locator("#reply-text")).to_have_text('<a href="/b">b</a>')
