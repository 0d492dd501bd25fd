"""Settings for passwords, sessions and single sign-on."""

import re
from datetime import timedelta

from console.core import environment

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"

OIDC_ISSUER = environment.text("OIDC_ISSUER").removesuffix("/.well-known/openid-configuration")
OIDC_CLIENT_ID = environment.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = environment.secret("OIDC_CLIENT_SECRET")
_SCOPES = environment.words("OIDC_SCOPES") or ["profile", "email", "offline_access"]
OIDC_SCOPES = list(dict.fromkeys(["openid", *_SCOPES]))
OIDC_GROUPS_CLAIM = environment.text("OIDC_GROUPS_CLAIM", "groups")
OIDC_ADMIN_GROUP = environment.text("OIDC_ADMIN_GROUP")
OIDC_NAME = environment.text("OIDC_NAME")
# How long a provider's user can act after their last sign-in or refresh there.
OIDC_MAX_AGE = timedelta(hours=environment.number("OIDC_MAX_AGE_HOURS", 24, least=1, most=24 * 90))

_ISSUER = r"(https://[^\s/?#@]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?"
if OIDC_ISSUER and not re.fullmatch(_ISSUER, OIDC_ISSUER):
    environment.refuse("OIDC_ISSUER", "must be an https address, such as https://login.example.com/realms/staff")
if bool(OIDC_ISSUER) != bool(OIDC_CLIENT_ID):
    environment.refuse("OIDC_ISSUER", "and RAYDECK_OIDC_CLIENT_ID must be set together")
