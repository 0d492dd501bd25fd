"""The address at which people open the console. It reads no setting, since the settings use it."""

import re
from urllib.parse import urlsplit

from console.core import environment

_NAME = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
_ORIGIN = re.compile(rf"(?P<scheme>https?)://(?P<host>{_NAME}|\[[0-9a-f:.]+\])(:(?P<port>[1-9][0-9]{{0,4}}))?/?")
_USUAL_PORTS = {"http": "80", "https": "443"}


def read_url() -> str:
    """Spelt as a browser spells an origin, or empty if it is not set."""
    if not (text := environment.text("URL").lower()):
        return ""
    parts = _ORIGIN.fullmatch(text)
    if not parts or int(parts["port"] or 0) > 65535 or not _can_be_split(text):
        # The value is not repeated, since it may hold a password.
        environment.refuse("URL", "must be an address with no path, such as https://ray.example.com")
    port = "" if parts["port"] in {None, _USUAL_PORTS[parts["scheme"]]} else f":{parts['port']}"
    return f"{parts['scheme']}://{parts['host']}{port}"


def read_dashboard_domain() -> str:
    domain = environment.text("DASHBOARD_DOMAIN").strip("*.").lower()
    if domain and not re.fullmatch(_NAME, domain):
        environment.refuse("DASHBOARD_DOMAIN", f"must be a domain with no scheme or port, not {domain!r}")
    return domain


def _can_be_split(url: str) -> bool:
    try:
        urlsplit(url)
    except ValueError:  # brackets around something other than an IPv6 address
        return False
    return True
