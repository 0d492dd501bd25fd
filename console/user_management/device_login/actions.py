"""Starting, approving and collecting a login. One lasts minutes and can be begun again, so it is kept in Redis."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.core.cache import cache
from django.db import transaction
from django.utils import timezone
from redis import RedisError

from console.accounts.access import Access
from console.accounts.models import digest
from console.accounts.password_throttle import count_attempt, networks_of
from console.accounts.tokens import create_token
from console.core.messages import gettext as _
from console.core.problems import Conflict, TooManyAttempts, Unavailable, refusal
from console.sealed import Sealed

LIFETIME_SECONDS = 600
FROM_ONE_ADDRESS = 100
# Long enough to ask again after a lost reply.
_COLLECTED_SECONDS = 60
# With no vowels it spells no word, and with no digits nothing in it looks alike.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


@dataclass(frozen=True)
class Login:
    user_code: str
    name: str
    """What the program calls itself. Anyone can claim any."""
    address: str
    started_at: datetime
    device_digest: str


@dataclass(frozen=True)
class LoginOutcome:
    state: Literal["pending", "approved", "denied", "expired"]
    token: str = ""
    token_id: int | None = None


def start(name: str, address: str) -> tuple[Login, str]:
    """Also returns the device code, which only the program knows, and with which it collects the token."""
    with _in_redis():
        if count_attempt(f"device-logins:{digest(repr(networks_of(address)))}") > FROM_ONE_ADDRESS:
            raise TooManyAttempts(_("Too many logins were begun from this address. Try again later, or paste a token."))
        while True:
            user_code = _spelt("".join(secrets.choice(_LETTERS) for _letter in range(8)))
            device_code = f"{user_code}.{secrets.token_urlsafe(32)}"
            login = Login(user_code, name, address, timezone.now(), digest(device_code))
            if cache.add(_login_key(user_code), asdict(login), LIFETIME_SECONDS):
                return login, device_code


def find_pending(typed_code: str) -> Login:
    with _in_redis():
        login = _find(typed_code)
        if login and cache.get(_outcome_key(login)) is None:
            return login
    message = _("This code is unknown, used or expired. Run raydeck login again.")
    raise refusal("code", message, "unknown")


def decide(access: Access, *, code: str, approve: bool, days: int, read_only: bool) -> None:
    assert access.user
    login = find_pending(code)
    key = _outcome_key(login)
    with _in_redis():
        # Of two decisions at once, only one adds the key.
        if not cache.add(key, Sealed.of({"state": "pending" if approve else "denied"}).token, LIFETIME_SECONDS):
            raise Conflict(_("This login has been decided already."))
        if not approve:
            access.audit("device-login.deny", login.name, after={"address": login.address})
            return
        expires_at = timezone.now() + timedelta(days=days)
        try:
            with transaction.atomic():
                token, secret = create_token(access, access.user, login.name, expires_at, read_only=read_only)
                access.audit("device-login.approve", str(token), after={"address": login.address})
        except Exception:
            cache.delete(key)
            raise
        cache.set(key, Sealed.of(asdict(LoginOutcome("approved", secret, token.pk))).token, LIFETIME_SECONDS)


def collect(device_code: str) -> LoginOutcome:
    with _in_redis():
        login = _find(device_code.partition(".")[0])
        if login is None or not secrets.compare_digest(login.device_digest, digest(device_code)):
            return LoginOutcome("expired")
        sealed = cache.get(_outcome_key(login))
        outcome = LoginOutcome(**Sealed(sealed).open()) if sealed else LoginOutcome("pending")
        if outcome.token and cache.add(f"{_outcome_key(login)}:collected", True, LIFETIME_SECONDS):
            for key in (_login_key(login.user_code), _outcome_key(login)):
                cache.touch(key, _COLLECTED_SECONDS)
        return outcome


def _find(typed_code: str) -> Login | None:
    kept = cache.get(_login_key(_spelt(typed_code)))
    return Login(**kept) if kept else None


def _spelt(typed_code: str) -> str:
    letters = re.sub("[^A-Z]", "", typed_code.upper())
    return f"{letters[:4]}-{letters[4:]}"


def _login_key(user_code: str) -> str:
    return f"device-login:{user_code}"


def _outcome_key(login: Login) -> str:
    return f"device-login-outcome:{login.device_digest}"


@contextmanager
def _in_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, Unavailable) as error:
        raise Unavailable(_("A login needs Redis, which is down. A pasted token still works.")) from error
