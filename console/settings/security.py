"""Allowed hosts, proxies, HTTPS, cookies and security headers."""

from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from django.http.request import split_domain_port
from django.utils.functional import lazy

from console.core import environment, keys
from console.settings import public_url

# Lazy, so that commands which need no key, such as `raydeck check`, make no data folder.
SECRET_KEY = lazy(keys.secret_key, str)()
DEBUG = environment.switch("DEBUG")

# Such as https://ray.example.com, with no slash at its end. Empty if RAYDECK_URL is not set.
PUBLIC_URL = public_url.read_url()
# How many proxies stand in front. Each adds one address to X-Forwarded-For, and REMOTE_ADDR is the nearest's own.
PROXY_COUNT = environment.number("PROXY_COUNT", 0, least=0, most=10)
DASHBOARD_DOMAIN = public_url.read_dashboard_domain()

_TLS = PUBLIC_URL.startswith("https:")
_PUBLIC_HOST = urlsplit(PUBLIC_URL).netloc
if _TLS and not PROXY_COUNT:
    # Every request would look like plain HTTP, and be redirected for ever.
    environment.refuse("PROXY_COUNT", "must be 1 or more when RAYDECK_URL is https, since a proxy has to end the TLS")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.words("ALLOWED_HOSTS")]
for _host in ALLOWED_HOSTS:
    if "/" in _host or split_domain_port(_host)[1]:
        environment.refuse("ALLOWED_HOSTS", f"must list host names with no scheme, port or path, not {_host!r}")
ALLOWED_HOSTS += [split_domain_port(_PUBLIC_HOST)[0]] if PUBLIC_URL else []
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []

SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PROXY_COUNT else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_HSTS_INCLUDE_SUBDOMAINS = _TLS
SECURE_SSL_HOST = _PUBLIC_HOST or None
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _TLS else 0
# Probes come straight to the process, by its IP address and without TLS.
PROBE_PATHS = ("/healthz", "/readyz", "/metrics")
SECURE_REDIRECT_EXEMPT = [f"^{path[1:]}$" for path in PROBE_PATHS]
# Browsers' preload list takes only whole registered domains, which is for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W021"]

# Browsers let no other host set a cookie with this prefix. A Dashboard on a neighbouring host runs users' scripts.
COOKIE_PREFIX = "__Host-" if _TLS else ""
# Cookies ignore the port, so Django's default names would clash with other projects on 127.0.0.1.
SESSION_COOKIE_NAME = f"{COOKIE_PREFIX}raydeck_session"
CSRF_COOKIE_NAME = f"{COOKIE_PREFIX}raydeck_csrf"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
