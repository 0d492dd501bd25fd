"""Each kind of channel against a real server on loopback, and what administrators do to channels."""

import base64
import hashlib
import hmac
import json
import logging
import ssl
import time
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
from aiosmtpd.smtp import AuthResult
from django.utils import timezone

from console.accounts.models import AuditRecord
from ray_mgmt.notifications import actions, texts, transports
from ray_mgmt.notifications.models import Channel
from ray_mgmt.notifications.texts import Item
from tests.console.helpers import JSON, SYSTEM
from tests.ray_mgmt.notifications.world import SIGNING_SECRET
from tests.support.self_signed import write_self_signed

CHANNELS = "/api/v1/notifications/channels/"
TOKEN = "T0kenOfTheRoom"
CHATS = {
    "slack": (f"/services/T0/B0/{TOKEN}", "ok", "invalid_token"),
    "dingtalk": (f"/robot/send?access_token={TOKEN}", '{"errcode": 0}', '{"errcode": 310000, "errmsg": "sign"}'),
    "feishu": (f"/open-apis/bot/v2/hook/{TOKEN}", '{"code": 0}', '{"code": 19021, "msg": "sign"}'),
    "wecom": (f"/cgi-bin/webhook/send?key={TOKEN}", '{"errcode": 0}', '{"errcode": 93000, "errmsg": "key"}'),
}
"""The path, and the bodies of a 200 that takes a message and of one that refuses it."""
HOSTILE = '<!channel> @all <at user_id="all"></at> [a](b) =?utf-8?q?=0ABcc:_x?=\r\nBcc: x@example.com\x1b[2J'
LINK = "http://console.example/clusters/test/namespaces/team-a/runs/1/"


def item(text=HOSTILE + "错" * 1000, code="job-failed"):
    finding = {"code": code, "message": text, "fix": text, "evidence": text}
    title = texts.one_line(text[:300])
    return Item("job_failed", "failed", "test", "team-a", text[:253], "", timezone.now(), title, LINK, [finding] * 3)


def send(channel, *items, to=""):
    return transports.start_sending(transports.Message("id", channel, items, "en", to)).result()


def chat(world, kind, **values):
    path, taken, _refused = CHATS[kind]
    world.receiver.reply = 200, taken
    return world.channel(kind=kind, url=world.receiver.url + path, **values)


def text_in(body):
    if "attachments" in body:
        return "{title}\n{text}".format(**body["attachments"][0])
    return body["content"]["text"] if "content" in body else body["text"]["content"]


@pytest.mark.parametrize("kind", CHATS)
def test_a_chat_gets_plain_text_within_its_limit_and_its_refusal_is_noticed(world, receiver, kind, caplog):
    caplog.set_level(logging.DEBUG)
    channel, (path, _taken, refused) = chat(world, kind), CHATS[kind]
    assert send(channel, item()) is None
    assert send(channel, *(item(code=str(number % 50)) for number in range(500))) is None

    for request in receiver.received:
        text = text_in(request.json)
        assert request.path == path
        assert len(text.encode()) <= (2048 if kind == "wecom" else 3500)
        assert not any(mark in text for mark in ("<", "@", "](", "\x1b", "\r"))
        assert all(part in text for part in ("channel", "Cause: ", "Fix: ", f"\n{LINK}"))
    assert "Not listed here: " in text

    for reply in [(200, refused), (200, "<html>"), (404, f"No {path}"), (307, "")]:
        receiver.reply = reply
        error = send(channel)
        assert reply[1][:3] in error.detail
        assert TOKEN not in error.problem + error.detail
    assert "/elsewhere" not in [request.path for request in receiver.received]
    assert TOKEN not in caplog.text


@pytest.mark.parametrize("kind", ["slack", "wecom"])
def test_a_failed_connection_is_told_in_plain_words(world, closed_url, kind):
    error = send(world.channel(kind=kind, url=closed_url + CHATS[kind][0]))

    assert (error.detail, error.unreachable) == ("Connection refused", True)


def signature(key, text):
    return base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()


def test_dingtalk_feishu_and_the_webhook_each_sign_in_their_own_way(world, receiver):
    send(chat(world, "dingtalk", name="a", secret="SECabc"))
    send(chat(world, "feishu", name="b", secret="abc"))
    send(world.channel())
    dingtalk, feishu, webhook = receiver.received

    query = {name: value for name, (value,) in parse_qs(urlsplit(dingtalk.path).query).items()}
    assert query["sign"] == signature("SECabc", f"{query['timestamp']}\nSECabc")
    assert query["access_token"] == TOKEN
    assert feishu.json["sign"] == signature(f"{feishu.json['timestamp']}\nabc", "")
    stamp = webhook.headers["Raydeck-Timestamp"]
    expected = hmac.new(SIGNING_SECRET.encode(), f"{stamp}.".encode() + webhook.body, hashlib.sha256).hexdigest()
    assert webhook.headers["Raydeck-Signature"] == f"sha256={expected}"
    assert webhook.headers["Raydeck-Delivery"] == webhook.json["id"]
    for seconds in (int(query["timestamp"]) / 1000, int(feishu.json["timestamp"]), int(stamp)):
        assert seconds == pytest.approx(time.time(), abs=3600)


def test_a_mail_is_plain_text_with_no_header_of_the_users(world, smtp_server):
    mailbox = smtp_server()
    channel = world.channel(**mailbox.channel)
    assert send(channel, replace(item(), title=texts.one_line(HOSTILE)), to="ada@example.com") is None

    (mail,) = mailbox.mails
    assert (mail["Bcc"], mail.get_content_type(), mail["From"]) == (None, "text/plain", "Raydeck <raydeck@example.com>")
    assert "<!channel>" in mail["Subject"]
    assert "\n" not in mail["Subject"]
    assert LINK in mail.get_content()
    mailbox.reply = "554 Relaying denied"
    assert "Relaying denied" in send(channel, to="ada@example.com").detail


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_mail_server_must_prove_itself_before_it_gets_the_password(
    world, smtp_server, tmp_path, monkeypatch, security
):
    write_self_signed(tmp_path, "localhost")
    context, logins = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")

    def authenticate(server, session, envelope, mechanism, given):
        logins.append((given.login, given.password))
        return AuthResult(success=True)

    tls = {"ssl_context": context, "auth_require_tls": False} if security == "tls" else {"tls_context": context}
    mailbox = smtp_server(authenticator=authenticate, **tls)
    login = {"host": "localhost", "security": security, "username": "ada@example.com", "password": "p%41 ss"}
    channel = world.channel(**mailbox.channel | login)

    assert send(channel, to="ada@example.com").detail == "self-signed certificate"
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls.crt"))
    assert send(channel, to="ada@example.com") is None
    assert (logins, len(mailbox.mails)) == ([(b"ada@example.com", b"p%41 ss")], 1)


def test_a_channels_life_over_the_api_and_the_pages_shows_no_secret(world, receiver, bearer, signed_in, closed_url):
    api, browser, one = bearer("admin"), signed_in("admin"), f"{CHANNELS}hook/"
    values = {"name": "hook", "kind": "webhook", "url": f"{closed_url}/{TOKEN}", "secret": SIGNING_SECRET}
    replies = [browser.post("/notifications/new-channel/", values | {"user": "nobody"})]
    replies += [api.post(CHANNELS, values, JSON), api.post(CHANNELS, values, JSON), api.post(f"{one}test/", {}, JSON)]
    assert [reply.status_code for reply in replies] == [400, 201, 400, 200]
    assert replies[-1].json()["delivered"] is False
    replies += [browser.get("/notifications/channels/hook/"), api.get(one), api.get(CHANNELS)]
    assert "Connection refused" in replies[-3].text
    assert bearer("developer").get(CHANNELS).json()["count"] == 0

    moved = {"url": f"{receiver.url}/{TOKEN}", "secret": SIGNING_SECRET}
    replies += [api.patch(one, moved, JSON, headers={"If-Match": '"1"'}) for _twice in range(2)]
    assert [reply.status_code for reply in replies[-2:]] == [200, 409]
    kept = {"url": "", "secret": "", "user": "developer", "team": "", "revision": "2"}
    assert browser.post("/notifications/channels/hook/", kept).status_code == 302
    replies.append(browser.post("/notifications/channels/hook/test/", follow=True))
    assert "has taken the test message" in replies[-1].text
    assert [(request.path, request.json["events"]) for request in receiver.received] == [(f"/{TOKEN}", [])]
    assert bearer("developer").get(CHANNELS).json()["results"] == [
        {"name": "hook", "kind": "webhook", "user": "developer", "team": None}
    ]

    stored = str(list(Channel.objects.values()))
    assert api.delete(one).status_code == 204
    records = list(AuditRecord.objects.filter(target="hook").values_list("action", "before", "after"))
    assert {action for action, *_ in records} == {f"channel.{verb}" for verb in ("create", "test", "change", "delete")}
    for text in [stored, json.dumps(records), *(reply.text for reply in replies)]:
        assert TOKEN not in text
        assert SIGNING_SECRET not in text


def test_bad_settings_are_refused_by_field(world, bearer):
    api, mail = bearer("admin"), {"kind": "email", "host": "127.0.0.1", "sender": "a@example.com"}
    for field, values in [
        *(("url", {"kind": "wecom", "url": url}) for url in ("", "file:///a", "http://", "http://a:b", "http://a/\nb")),
        ("url", {"kind": "slack", "url": "http://127.0.0.1/only"}),
        ("secret", {"kind": "webhook", "url": "http://127.0.0.1/", "secret": "short"}),
        ("url", mail | {"url": "http://127.0.0.1/"}),
        ("sender", {"kind": "email", "host": "127.0.0.1"}),
        ("password", mail | {"username": "ada"}),
        ("team", mail | {"team": "nobody"}),
    ]:
        reply = api.post(CHANNELS, {"name": "bad", **values}, JSON)
        assert (reply.status_code, reply.json()["findings"][0]["field"]) == (400, field), values

    channel = world.channel("mail", **mail, username="ada", password="secret")
    assert api.patch(f"{CHANNELS}mail/", {"host": "localhost"}, JSON).json()["findings"][0]["field"] == "password"
    changed = actions.change_channel(SYSTEM, channel, {"sender": "b@example.com"}, "")
    assert changed.credentials.open() == {"password": "secret"}
