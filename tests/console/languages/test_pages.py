"""Choosing a language, and what then comes in it."""

import pytest
from asgiref.sync import async_to_sync
from django.conf import settings
from django.utils import timezone

from console.clusters.models import Cluster
from console.core.messages import gettext
from tests.console.accounts.routes.walking import Caller, readable_paths
from tests.console.accounts.routes.world import FullWorld
from tests.console.web.test_sockets import hear, socket_of

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


def test_the_browser_chooses_until_the_switch_is_used(db, client):
    assert "<title>Sign in" in client.get("/sign-in/").text
    assert "<title>登录" in client.get("/sign-in/", headers=CHINESE).text

    reply = client.post("/language/", {"language": "en"}, headers={"Referer": "http://testserver/sign-in/?next=/a/"})

    assert reply.url == "http://testserver/sign-in/?next=/a/"
    assert "<title>Sign in" in client.get("/sign-in/", headers=CHINESE).text


def test_the_switch_takes_no_unknown_language_and_leads_to_no_other_site(db, client):
    reply = client.post("/language/", {"language": "xx", "next": "https://other.invalid/"})

    assert (reply.url, list(reply.cookies)) == ("/", [])


def test_every_page_is_drawn_in_chinese(db):
    world = FullWorld()
    caller = Caller("admin", world.tokens["admin"])
    paths = [path for path in readable_paths(world) if not path.startswith("/api/")]
    replies = {path: caller.request("GET", path, **CHINESE) for path in paths}
    pages = {path: reply.text for path, reply in replies.items() if not reply.streaming and "<html" in reply.text}

    assert len(pages) > 80
    assert [path for path, text in pages.items() if '<html lang="zh-hans"' not in text] == []
    assert all(term in pages["/clusters/test/"] for term in ("插件中心", "混部", "资源画像"))


def test_the_api_words_its_errors_in_chinese_and_keeps_their_codes(bearer):
    english, chinese = (bearer("admin").get("/api/v1/clusters/nowhere/", headers=ask).json() for ask in ({}, CHINESE))

    assert chinese["errors"][0]["detail"] == "没有名为“nowhere”的集群，或您在该集群上没有角色。"
    assert chinese["errors"][0]["code"] == english["errors"][0]["code"]


def test_what_the_watcher_stored_in_english_is_read_in_chinese(signed_in):
    problem = gettext("The cluster's API server cannot be reached: %(cause)s.") % {"cause": "connection refused"}
    Cluster.objects.update(problem=problem, checked_at=timezone.now())

    page = signed_in("admin").get("/clusters/", headers=CHINESE).text

    assert "无法连接集群的 API Server：connection refused。" in page


@pytest.mark.django_db(transaction=True)
def test_a_socket_speaks_the_language_of_its_page(signed_in):
    async def first_note(client):
        async with socket_of(client, "/ws/clusters/test/namespaces/team-a/rayclusters/gone/logs/") as socket:
            assert await hear(socket) == "websocket.accept"
            return (await hear(socket))["note"]

    client = signed_in("admin")
    client.cookies[settings.LANGUAGE_COOKIE_NAME] = "zh-hans"

    assert "控制台" in async_to_sync(first_note)(client)
