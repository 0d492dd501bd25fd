"""The address and credentials of one API server, held in memory, and the `kubernetes` library's client for them.

The library is imported where it is first used, since it takes 0.35 seconds and 16 MB that many processes never need.
"""

import base64
import ctypes
import json
import math
import os
import ssl
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

import urllib3

from console.kube.errors import CredentialsError, PemError
from console.kube.impersonation import Impersonation
from console.kube.objects import Object

if TYPE_CHECKING:
    from kubernetes.client import ApiClient, Configuration

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LOOPBACK = "localhost,127.0.0.0/8,::1"
_MFD_CLOEXEC = 1
_IDENTIFYING_HEADERS = ("Authorization", "Impersonate-")


@dataclass(frozen=True)
class Connection:
    server: str
    authority: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    server_name: str = ""
    insecure: bool = False
    proxy: str = field(default="", repr=False)
    impersonation: Impersonation = field(default_factory=Impersonation)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Connection":
        """The reverse of `dataclasses.asdict`."""
        acting = fields.get("impersonation")
        return cls(**{**fields, "impersonation": Impersonation.from_json(acting) if acting else Impersonation()})

    @property
    def renew_at(self) -> float:
        """The time from which its credentials are too near their expiry to be sent."""
        return math.inf

    @property
    def expired(self) -> bool:
        return time.time() >= self.renew_at

    def renewed(self) -> "Connection":
        """This one, or its successor if it has expired. That may run an exec plugin, and raise CredentialsError."""
        return self

    def after_refusal(self) -> "Connection":
        """Like `renewed`, for when the server has answered 401 to credentials that had not expired by our clock."""
        return self

    def api_client(self, retries: urllib3.Retry) -> "ApiClient":
        import kubernetes

        login = urllib3.util.parse_url(self.proxy_url).auth
        configuration = kubernetes.client.Configuration(
            host=self.server,
            verify_ssl=not self.insecure,
            tls_server_name=self.server_name,
            proxy=self.proxy_url,
            no_proxy="",
            proxy_headers=urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None,
            retries=retries,
            connection_pool_maxsize=8,
        )
        configuration.keep_alive = True
        client = kubernetes.client.ApiClient(configuration)
        # The library takes a key only as a file, which would have to last as long as the client.
        client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = self.tls
        return client

    @cached_property
    def proxy_url(self) -> str:
        """The kubeconfig's proxy, or else the environment's, as for kubectl and Helm. Empty for none."""
        proxies = getproxies_environment()
        if self.proxy or not (proxy := proxies.get(urlsplit(self.server).scheme)):
            return self.proxy
        import kubernetes

        proxy = proxy if "://" in proxy else f"http://{proxy}"
        direct = ",".join([_LOOPBACK, os.environ.get("KUBERNETES_SERVICE_HOST", ""), proxies.get("no", "")])
        # Go reads `*.example.com` as `.example.com`.
        direct = direct.replace("*.", ".")
        if kubernetes.client.rest.should_bypass_proxies(self.server, direct):
            return ""
        if not is_http_proxy(proxy):
            raise CredentialsError("HTTPS_PROXY is not an HTTP proxy, the only kind that is supported")
        return proxy

    def headers(self, further: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
        """A name may come twice. Those that are added may be a browser's, so they cannot say who is acting."""
        wanted = {"User-Agent": "raydeck"} | {name.title(): value for name, value in (further or {}).items()}
        allowed = [(name, value) for name, value in wanted.items() if not name.startswith(_IDENTIFYING_HEADERS)]
        login = [("Authorization", f"Bearer {self.token}")] if self.token else []
        return [*allowed, *login, *self.impersonation.headers]

    @cached_property
    def tls(self) -> ssl.SSLContext:
        # Not create_default_context: from Python 3.13 it is stricter about CA certificates than kubectl is.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As for kubectl, an intermediate CA can be the authority.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            if self.insecure:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif self.authority:
                context.load_verify_locations(cadata=self.authority)
            else:
                context.load_default_certs()
        except (ssl.SSLError, TypeError, ValueError) as error:
            raise PemError("authority") from error
        try:
            if self.certificate:
                with secret_file(f"{self.certificate}\n{self.key}") as path:
                    # With no password given, OpenSSL would ask for an encrypted key's on the terminal.
                    context.load_cert_chain(path, password=lambda: "")
        except (ssl.SSLError, TypeError, ValueError) as error:
            # The last is for a key of another algorithm than the certificate's.
            if getattr(error, "reason", "") in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise PemError("mismatch") from error
            raise PemError("encrypted-key" if "ENCRYPTED" in self.key else "certificate-or-key") from error
        return context

    def kubeconfig(self, plugin: Object | None = None) -> str:
        """The same connection for Helm, with no file to read. An exec plugin takes the place of its credentials."""
        cluster = {
            "server": self.server,
            "certificate-authority-data": "" if self.insecure else _base64(self.authority),
            "insecure-skip-tls-verify": self.insecure,
            "tls-server-name": self.server_name,
            "proxy-url": self.proxy_url,
        }
        inline = {
            "client-certificate-data": _base64(self.certificate),
            "client-key-data": _base64(self.key),
            "token": self.token,
        }
        user = self.impersonation.kubeconfig_fields | ({"exec": plugin} if plugin else inline)
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "raydeck",
                "contexts": [{"name": "raydeck", "context": {"cluster": "raydeck", "user": "raydeck"}}],
                "clusters": [{"name": "raydeck", "cluster": {k: v for k, v in cluster.items() if v}}],
                "users": [{"name": "raydeck", "user": {k: v for k, v in user.items() if v}}],
            }
        )


def connection_from(loaded: "Configuration") -> Connection:
    """What one of the library's loaders has found, with the files that it names read into memory."""

    def content(path: str | None) -> str:
        return Path(path).read_text() if path else ""

    return Connection(
        server=loaded.host,
        authority=content(loaded.ssl_ca_cert),
        certificate=content(loaded.cert_file),
        key=content(loaded.key_file),
        token=loaded.api_key.get("BearerToken", "").removeprefix("Bearer ").removeprefix("bearer ").strip(),
        server_name=loaded.tls_server_name or "",
        insecure=not loaded.verify_ssl,
        proxy=loaded.proxy or "",
    )


def is_http_proxy(url: str) -> bool:
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        return False
    return parts.scheme in {"http", "https"} and bool(parts.host)


def runs_in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT_DIR / "token").exists()


def own_namespace() -> str | None:
    """The namespace of the pod that this process runs in."""
    try:
        return (SERVICE_ACCOUNT_DIR / "namespace").read_text().strip()
    except OSError:
        return None


def in_cluster_connection() -> Connection:
    """Read afresh each time, since the kubelet rotates the token."""
    if not runs_in_cluster():
        raise CredentialsError("this process is not in a pod with a ServiceAccount token")
    import kubernetes

    loaded = kubernetes.client.Configuration(proxy="")
    files = str(SERVICE_ACCOUNT_DIR / "token"), str(SERVICE_ACCOUNT_DIR / "ca.crt")
    try:
        kubernetes.config.incluster_config.InClusterConfigLoader(*files).load_and_set(loaded)
        return connection_from(loaded)
    except (OSError, kubernetes.config.ConfigException) as error:
        raise CredentialsError(str(error)) from error


@contextmanager
def secret_file(content: str) -> Iterator[str]:
    """A path for code that insists on a file. On Linux it is never on disk, so a crash leaves nothing behind."""
    if sys.platform == "linux":
        with os.fdopen(_memory_file(), "w") as memory:
            os.fchmod(memory.fileno(), 0o600)
            memory.write(content)
            memory.flush()
            yield f"/proc/{os.getpid()}/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(content)
            file.flush()
            yield file.name


def _memory_file() -> int:
    """Calls the C library, since a Python built for old systems, such as conda's, has no os.memfd_create."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"raydeck", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
