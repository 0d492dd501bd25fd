"""Who may use a Ray Dashboard.

Its pages come from the user's own image, so each Ray cluster gets a host of its own, where the console's cookies do
not reach. A single-use ticket in a link becomes a cookie for that host alone. Both live in Redis: if they are lost,
the user opens the Dashboard again.
"""

import hashlib
import re
import secrets
from dataclasses import dataclass

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest
from django.http.request import split_domain_port

from console.accounts.access import Access
from console.accounts.models import ApiToken, digest
from console.accounts.roles import Role
from console.core.messages import gettext as _
from console.core.problems import Conflict
from ray_mgmt.objects.queries import RayObject

TICKET_PATH = "/.raydeck/enter"
TICKET_SECONDS = 60
SESSION_SECONDS = 12 * 3600
_LOOPBACK = {"localhost", "127.0.0.1", "[::1]"}


@dataclass(frozen=True)
class DashboardSession:
    """It holds no rights of its own: each request checks the session or token that it came from."""

    host_id: str
    cluster_id: int
    ray_cluster_uid: str
    session_key: str | None
    token_id: int | None

    def access(self) -> Access | None:
        return Access.of_token(self.token_id) if self.token_id else Access.of_session(self.session_key)


def host_id_of(host: str) -> str | None:
    """The part that names the Ray cluster, if this is a Dashboard's host."""
    label, _dot, domain = split_domain_port(host)[0].partition(".")
    ours = domain and domain in {"localhost", settings.DASHBOARD_DOMAIN} and re.fullmatch("ray-[0-9a-f]{20}", label)
    return label if ours else None


def issue_ticket(request: HttpRequest, ray: RayObject) -> str:
    """A link that opens the Dashboard once, within a minute."""
    ray.access.require(Role.DEVELOPER, ray.cluster, ray.row.namespace)
    if ray.ray_cluster is None or ray.ray_api is None:
        raise Conflict(_("The Dashboard runs on the Ray cluster's head, and no head is running now."))
    host, port = split_domain_port(request.get_host())
    domain = settings.DASHBOARD_DOMAIN or ("localhost" if host in _LOOPBACK else "")
    if not domain:
        raise Conflict(
            _(
                "Each Dashboard needs a host name of its own. Set RAYDECK_DASHBOARD_DOMAIN to a domain whose wildcard "
                "record points at the console, or open the console as localhost through an SSH tunnel."
            )
        )
    host_id = "ray-" + hashlib.sha256(f"{ray.cluster.pk}/{ray.ray_cluster.uid}".encode()).hexdigest()[:20]
    token = getattr(request, "auth", None)
    token_id = token.pk if isinstance(token, ApiToken) else None
    session = DashboardSession(
        host_id, ray.cluster.pk, ray.ray_cluster.uid, None if token_id else request.session.session_key, token_id
    )
    ray.access.audit("dashboard.open", str(ray.ray_cluster), cluster=ray.cluster, namespace=ray.row.namespace)
    address = ":".join(filter(None, [f"{host_id}.{domain}", port]))
    return f"{request.scheme}://{address}{TICKET_PATH}?ticket={_store('ticket', session, TICKET_SECONDS)}"


def redeem_ticket(ticket: str, host_id: str) -> str | None:
    """The value for the cookie."""
    session = _load("ticket", ticket, host_id)
    # Of two requests at once, only one deletes the key.
    return _store("pass", session, SESSION_SECONDS) if session and cache.delete(_key("ticket", ticket)) else None


def find_session(cookie: str, host_id: str) -> DashboardSession | None:
    return _load("pass", cookie, host_id)


def _store(purpose: str, session: DashboardSession, seconds: int) -> str:
    secret = secrets.token_urlsafe(32)
    cache.set(_key(purpose, secret), vars(session), seconds)
    return secret


def _load(purpose: str, secret: str, host_id: str) -> DashboardSession | None:
    stored = cache.get(_key(purpose, secret))
    return DashboardSession(**stored) if stored and stored["host_id"] == host_id else None


def _key(purpose: str, secret: str) -> str:
    return f"dashboard-{purpose}:{digest(secret)}"
