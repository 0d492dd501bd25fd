"""Sending one message on one channel. Nothing here uses the database.

Apprise sends e-mail and to Slack. Its DingTalk and WeCom plugins take any 200 for a success, though both services
refuse with one, and its Feishu plugin cannot sign. So those three are posted here, like the signed webhook.
"""

import base64
import dataclasses
import hmac
import json
import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, urlsplit

import requests
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import translation
from urllib3.exceptions import HTTPError

from console.core.messages import gettext as _
from console.core.problems import Unavailable
from console.kube.client import root_cause
from ray_mgmt.notifications.models import Channel, ChannelKind
from ray_mgmt.notifications.texts import Item, Text, compose, one_line

if TYPE_CHECKING:
    from apprise import NotifyBase

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
"""For a whole attempt. One that takes longer is left to its thread, and counts as failed."""
SLACK_URL = re.compile(r"(https?://[^?#]+)/([A-Za-z0-9]+)/([A-Za-z0-9]+)/([A-Za-z0-9]+)/?")
_LONGEST_REPLY = 4096
_LONGEST_DETAIL = 500
_SHORTEST_TOKEN = 8
_ERROR = "Socket Exception: "
# In bytes. WeCom takes no more; the others would, but nobody reads that in a chat.
_WECOM_LIMIT, _CHAT_LIMIT, _MAIL_LIMIT = 2048, 3500, 20_000
# Mentions and links are made with these. Only Slack has a way to escape any of them, so all get look-alikes.
_LOOK_ALIKES = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "\uff20"})


@dataclass(frozen=True)
class Message:
    id: str
    channel: Channel
    items: Sequence[Item]
    """Empty for a test."""
    language: str
    to: str = ""
    """For e-mail."""


class SendError(Exception):
    """`detail` is what the server answered, for administrators."""

    def __init__(self, problem: str, detail: str = "", *, unreachable: bool = False) -> None:
        super().__init__(problem)
        self.problem, self.detail, self.unreachable = problem, detail, unreachable


def timed_out() -> SendError:
    problem = _("The server did not answer within %(seconds)d seconds.") % {"seconds": TIMEOUT_SECONDS}
    return SendError(problem, unreachable=True)


def start_sending(message: Message) -> "Future[SendError | None]":
    """On a thread of its own, which holds up neither another channel nor the end of the process."""
    outcome: Future[SendError | None] = Future()
    threading.Thread(target=lambda: outcome.set_result(_send(message)), name="notification", daemon=True).start()
    return outcome


@dataclass
class _Attempt:
    message: Message
    url: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    def chat_text(self, limit: int = _CHAT_LIMIT) -> str:
        text = compose(self.message.items, limit, _inert)
        return f"{text.title}\n{text.body}"

    def without_secrets(self, text: str) -> str:
        """Errors quote the address, and a server may repeat what it was sent."""
        parts = urlsplit(self.url)
        tokens = [*parts.path.split("/"), *(value for _name, value in parse_qsl(parts.query))]
        secrets = {self.url, parts.query, parts.password or "", self.secret, self.password}
        secrets |= {token for token in tokens if len(token) >= _SHORTEST_TOKEN}
        for secret in sorted(filter(None, secrets | set(map(quote, secrets))), key=len, reverse=True):
            text = text.replace(secret, "***")
        return one_line(text)[:_LONGEST_DETAIL]


def _send(message: Message) -> SendError | None:
    _library_logs.lines = []
    attempt = _Attempt(message)
    with translation.override(message.language):
        try:
            attempt = _Attempt(message, **message.channel.credentials.open())
            _SENDERS[message.channel.kind](attempt)
        except SendError as error:
            return SendError(error.problem, attempt.without_secrets(error.detail), unreachable=error.unreachable)
        except Unavailable as lost_key:
            return SendError(str(lost_key))
        except Exception as error:
            # With no traceback, whose messages may hold the address.
            detail = attempt.without_secrets(f"{type(error).__name__}: {error}")
            logger.error("Could not send on the channel %s: %s", message.channel, detail)
            return SendError(_("The message could not be sent."), detail)
    return None


def _cause(error: BaseException) -> str:
    if isinstance(error, requests.exceptions.ProxyError):
        return _("The proxy failed: %(cause)s") % {"cause": root_cause(error)}
    return root_cause(error)


class _LibraryLogs(threading.local):
    """Keeps what libraries log on a sending thread, since it holds addresses and messages, out of the console's log."""

    lines: list[str] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.lines is not None and record.name == "apprise":
            # Apprise logs this while it handles the error, and does not pass the error on.
            line, error = record.getMessage(), sys.exception()
            self.lines.append(f"{_ERROR}{_cause(error)}" if error and line.startswith(_ERROR) else line)
        return self.lines is None


_library_logs = _LibraryLogs()
for _name in ("apprise", "urllib3.connection", "urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(_name).addFilter(_library_logs)


def _inert(text: str) -> str:
    return text.translate(_LOOK_ALIKES).replace("](", "] (")


def _with_apprise(plugin: "NotifyBase", text: Text) -> None:
    """Apprise answers only yes or no, and gives the cause at the debug level."""
    from apprise import NotifyFormat

    logging.getLogger("apprise").setLevel(logging.DEBUG)
    if plugin.send(body=text.body, title=text.title, body_format=NotifyFormat.TEXT):
        return
    lines = _library_logs.lines or []
    causes = (line for line in lines if line.startswith((_ERROR, "Response Details", "Failed")))
    detail = " ".join(line.removeprefix(_ERROR) for line in causes)
    if any("connection error" in line.lower() for line in lines):
        raise SendError(_("The console could not connect to the server, or sign in there."), detail, unreachable=True)
    raise SendError(_("The server refused the message."), detail)


def _email(attempt: _Attempt) -> None:
    # Here and not at the top, since Apprise costs each process 8 MiB.
    from apprise.plugins.email import NotifyEmail

    message, server = attempt.message, attempt.message.channel.mail_server
    if not message.to:
        raise SendError(_("The recipient has no e-mail address. An administrator can set one."))
    plugin = NotifyEmail(  # type: ignore[no-untyped-call]  # untyped in the library
        host=server["host"],
        smtp_host=server["host"],
        port=server["port"],
        secure_mode={"starttls": "starttls", "tls": "ssl", "none": "insecure"}[server["security"]],
        from_addr=f"Raydeck <{server['sender']}>",
        targets=[message.to],
        headers={"Auto-Submitted": "auto-generated", "Raydeck-Delivery": message.id},
        format="text",
        cto=TIMEOUT_SECONDS,
    )
    # Its constructor would take both for parts of a URL, and decode each % in them.
    plugin.user, plugin.password = server.get("username"), attempt.password
    _with_apprise(plugin, compose(message.items, _MAIL_LIMIT, _no_encoded_words))


def _no_encoded_words(text: str) -> str:
    """A mail reader decodes `=?utf-8?q?...?=` in a subject, and that can hold a line break."""
    return text.replace("=?", "= ?")


def _slack(attempt: _Attempt) -> None:
    from apprise.plugins.slack import NotifySlack

    parts = SLACK_URL.fullmatch(attempt.url)
    assert parts
    tokens = dict(zip(("token_a", "token_b", "token_c"), parts.groups()[1:], strict=True))
    limits = {"redirect": False, "cto": TIMEOUT_SECONDS, "rto": TIMEOUT_SECONDS}
    bare = {"include_image": False, "include_footer": False}
    plugin = NotifySlack(**tokens, **limits, **bare)  # type: ignore[no-untyped-call]  # untyped in the library
    plugin.webhook_url = parts[1]
    _with_apprise(plugin, compose(attempt.message.items, _CHAT_LIMIT, _inert))


def _dingtalk(attempt: _Attempt) -> None:
    signature = {}
    if attempt.secret:
        timestamp = str(round(time.time() * 1000))
        digest = hmac.digest(attempt.secret.encode(), f"{timestamp}\n{attempt.secret}".encode(), "sha256")
        signature = {"timestamp": timestamp, "sign": base64.b64encode(digest).decode()}
    payload = {"msgtype": "text", "text": {"content": attempt.chat_text()}}
    _require_zero(_post(attempt.url, _json(payload), params=signature), "errcode")


def _feishu(attempt: _Attempt) -> None:
    payload: dict[str, object] = {"msg_type": "text", "content": {"text": attempt.chat_text()}}
    if attempt.secret:
        timestamp = str(int(time.time()))
        # Unlike DingTalk, it makes the key of both, and signs nothing.
        digest = hmac.digest(f"{timestamp}\n{attempt.secret}".encode(), b"", "sha256")
        payload |= {"timestamp": timestamp, "sign": base64.b64encode(digest).decode()}
    _require_zero(_post(attempt.url, _json(payload)), "code")


def _wecom(attempt: _Attempt) -> None:
    payload = {"msgtype": "text", "text": {"content": attempt.chat_text(_WECOM_LIMIT)}}
    _require_zero(_post(attempt.url, _json(payload)), "errcode")


def _webhook(attempt: _Attempt) -> None:
    message = attempt.message
    text, items = compose(message.items, _MAIL_LIMIT, str), message.items
    if len(items) > 1:
        # A sweep's evidence would come to megabytes.
        items = [
            dataclasses.replace(item, findings=[one | {"evidence": ""} for one in item.findings]) for item in items
        ]
    body = _json({"id": message.id, "title": text.title, "text": text.body, "events": list(map(vars, items))})
    timestamp = str(int(time.time()))
    signature = hmac.digest(attempt.secret.encode(), f"{timestamp}.".encode() + body, "sha256").hex()
    headers = {"Raydeck-Delivery": message.id, "Raydeck-Timestamp": timestamp}
    _post(attempt.url, body, headers=headers | {"Raydeck-Signature": f"sha256={signature}"})


def _json(payload: object) -> bytes:
    return json.dumps(payload, ensure_ascii=False, cls=DjangoJSONEncoder).encode(errors="replace")


def _post(url: str, body: bytes, *, params: dict[str, str] | None = None, headers: dict[str, str] | None = None) -> str:
    """Returns the start of the reply. It follows no redirect, since no administrator has named that address."""
    headers = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "Raydeck", **(headers or {})}
    try:
        with requests.post(
            url, body, params=params, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as reply:
            start = b""
            for chunk in reply.iter_content(_LONGEST_REPLY):
                if len(start := start + chunk) >= _LONGEST_REPLY:
                    break
    except requests.Timeout:
        raise timed_out() from None
    except (requests.RequestException, HTTPError) as error:
        raise SendError(_("The console could not connect to the server."), _cause(error), unreachable=True) from None
    text = start.decode(errors="replace")
    if not 200 <= reply.status_code < 300:
        raise SendError(_("The server answered with HTTP status %(status)d.") % {"status": reply.status_code}, text)
    return text


def _require_zero(reply: str, key: str) -> None:
    """These services answer 200 to a message that they refuse, with a code in the body."""
    try:
        code: Any = json.loads(reply)[key]
    except (ValueError, LookupError, TypeError, RecursionError):
        code = None
    if not isinstance(code, int):
        raise SendError(_("The reply is not one that this service gives. Check the address."), reply)
    if code:
        raise SendError(_("The service refused the message with the code %(code)d.") % {"code": code}, reply)


_SENDERS: dict[str, Callable[[_Attempt], None]] = {
    ChannelKind.EMAIL: _email,
    ChannelKind.SLACK: _slack,
    ChannelKind.DINGTALK: _dingtalk,
    ChannelKind.FEISHU: _feishu,
    ChannelKind.WECOM: _wecom,
    ChannelKind.WEBHOOK: _webhook,
}
