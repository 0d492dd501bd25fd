"""Requests to the API server for code that may block: workers and form handlers.

The `kubernetes` library's ApiClient sends them as raw JSON. Its typed models are slow and large, and are never loaded.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self
from urllib.parse import urlencode

import urllib3

from console.kube.connection import Connection
from console.kube.discovery import is_served
from console.kube.errors import NOT_KUBERNETES, ApiError, GatewayError, UnreachableError
from console.kube.kinds import POD, Kind
from console.kube.objects import Object, dig, pick

FIELD_MANAGER = "raydeck"
PAGE_SIZE = 500
CONNECT_SECONDS = 5
_POOLED_SECONDS = 20
JSON = "application/json"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

# Only a 429 is repeated: it says that nothing was done. Redirects are not followed, since they would carry the token.
_RETRY = urllib3.Retry(
    total=3, connect=0, read=0, other=0, status_forcelist=[429], allowed_methods=None, raise_on_status=False,
    backoff_factor=0.5, respect_retry_after_header=False, redirect=0, raise_on_redirect=False,
)  # fmt: skip


class Client:
    """`before_write` runs before every request that changes something, and may raise to prevent it."""

    def __init__(
        self, connection: Connection, *, timeout: float = 15, before_write: Callable[[], None] = lambda: None
    ) -> None:
        self.connection = connection
        self._before_write = before_write
        self._discovered: dict[str, dict[str, Kind]] = {}
        self._timeout = timeout
        self._api = connection.api_client(_RETRY)
        self._used_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    def version(self) -> str:
        return server_version(self.request("GET", "/version"))

    def find(self, kind: Kind, namespace: str, name: str) -> Object | None:
        """None if the object, or its whole kind, does not exist."""
        try:
            return self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: str = "",
        name: str = "",
        metadata_only: bool = False,
        first: int = PAGE_SIZE,
    ) -> Iterator[Object]:
        """Every object, read in pages. A kind that the cluster does not know has none.

        `first` is the size of the first page, for a caller that usually stops early.
        """
        named = name and "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)
        query = {"limit": str(first), "labelSelector": selector, "fieldSelector": named}
        while True:
            try:
                page = self.request("GET", kind.path(namespace), query, accept=METADATA_LIST if metadata_only else JSON)
            except ApiError as error:
                if error.status == 404:
                    return
                raise
            if "items" not in page:
                raise UnreachableError(NOT_KUBERNETES)
            yield from page["items"] or []
            if not (token := dig(page, "metadata", "continue")):
                return
            query |= {"continue": token, "limit": str(PAGE_SIZE)}

    def create(self, kind: Kind, obj: Object, *, dry_run: bool = False) -> Object:
        """Unknown fields are refused, as kubectl refuses them, instead of being dropped in silence."""
        query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict", "dryRun": "All" if dry_run else ""}
        return self.request("POST", kind.path(dig(obj, "metadata", "namespace", default="")), query, obj)

    def apply(self, kind: Kind, obj: Object, *, dry_run: bool = False, manager: str = "") -> Object:
        """Server-side apply, taking over any field that another manager holds."""
        path = kind.path(dig(obj, "metadata", "namespace", default=""), obj["metadata"]["name"])
        # A dry run has its own manager. Under ours, it would also drop the fields that we applied earlier.
        manager = manager or ("raydeck-trial" if dry_run else FIELD_MANAGER)
        query = {"fieldManager": manager, "force": "true", "dryRun": "All" if dry_run else ""}
        return self.request("PATCH", path, query, obj, content_type="application/apply-patch+yaml")

    def replace(self, kind: Kind, obj: Object, *, dry_run: bool = False) -> Object:
        """Answered with 409 if the object has changed since it was read."""
        path = kind.path(dig(obj, "metadata", "namespace", default=""), obj["metadata"]["name"])
        query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict", "dryRun": "All" if dry_run else ""}
        return self.request("PUT", path, query, obj)

    def overlay(self, kind: Kind, obj: Object, *, dry_run: bool = False) -> Object:
        """A merge patch of the object's spec. It replaces whole lists, where server-side apply would merge items."""
        path = kind.path(dig(obj, "metadata", "namespace", default=""), obj["metadata"]["name"])
        query = {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else ""}
        return self.request("PATCH", path, query, pick(obj, "spec"), content_type="application/merge-patch+json")

    def patch(self, kind: Kind, namespace: str, name: str, changes: Object, subresource: str = "") -> Object:
        """A JSON merge patch: None removes a key, and a `resourceVersion` in it makes it conditional."""
        path, query = kind.path(namespace, name, subresource), {"fieldManager": FIELD_MANAGER}
        return self.request("PATCH", path, query, changes, content_type="application/merge-patch+json")

    def kind_of(self, obj: Object) -> Kind | None:
        """Discovers the kind of any object, such as a chart's. None if the cluster does not serve it."""
        api_version = obj["apiVersion"]
        if api_version not in self._discovered:
            try:
                resources = self.request("GET", Kind(api_version, "", "").path())["resources"]
            except ApiError as error:
                if error.status == 404:
                    return None
                raise
            self._discovered[api_version] = {
                item["kind"]: Kind(api_version, item["kind"], item["name"], item["namespaced"])
                for item in resources
                if "/" not in item["name"]
            }
        return self._discovered[api_version].get(obj["kind"])

    def delete(self, kind: Kind, namespace: str, name: str, *, uid: str, at_once: bool = False) -> bool:
        """False if it had gone already. The UID spares a newer object that has taken the name."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        grace = {"gracePeriodSeconds": 0} if at_once else {}
        try:
            self.request("DELETE", kind.path(namespace, name), body=options | grace)
        except ApiError as error:
            if error.status in {404, 409}:
                return False
            raise
        return True

    def log_tail(self, namespace: str, pod: str, *, lines: int) -> Sequence[str]:
        """Empty if the API server refuses the log."""
        status, data = self._send("GET", POD.path(namespace, pod, "log"), {"tailLines": str(lines)}, None, "*/*", JSON)
        return data.decode(errors="replace").splitlines() if status == 200 else []

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Object | None = None,
        *,
        accept: str = JSON,
        content_type: str = JSON,
    ) -> Object:
        """An ApiError of 404, 409 or 410 always comes from Kubernetes. A gateway's is a GatewayError."""
        status, data = self._send(method, path, query, body, accept, content_type)
        try:
            return decode_reply(status, data)
        except GatewayError as error:
            if error.status == 404 and (kind := _kind_at(path)) and not is_served(self._get, kind):
                message = f"the server does not serve {kind.path()}"
                raise ApiError(404, {"kind": "Status", "message": message}) from None
            raise

    def _get(self, path: str) -> Object:
        return decode_reply(*self._send("GET", path, None, None, JSON, JSON))

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Object | None,
        accept: str,
        content_type: str,
    ) -> tuple[int, bytes]:
        # The library would write an emoji as two escapes, which the API server's YAML parser refuses.
        content = json.dumps(body, ensure_ascii=False).encode() if content_type.endswith("+yaml") else body
        request = method, url_for(self.connection, path, query), {"Accept": accept, "Content-Type": content_type}
        connection = self.connection.renewed()
        status, data = self._send_with(connection, *request, content)
        # A 401 says that nothing was done.
        if status == 401 and (successor := connection.after_refusal()) is not connection:
            return self._send_with(successor, *request, content)
        return status, data

    def _send_with(
        self, connection: Connection, method: str, url: str, headers: Mapping[str, str], content: Object | bytes | None
    ) -> tuple[int, bytes]:
        if connection is not self.connection:
            self._api, self.connection = connection.api_client(_RETRY), connection
        elif time.monotonic() - self._used_at > _POOLED_SECONDS:
            # A load balancer may have forgotten an idle connection without a word, and a write cannot be sent twice.
            self._api.rest_client.close()
        self._used_at = time.monotonic()
        if method != "GET":
            self._before_write()
        # Python writes a header as Latin-1, and Kubernetes reads a user's name as UTF-8.
        fields = urllib3.HTTPHeaderDict(
            [(name, value.encode().decode("latin-1")) for name, value in connection.headers(headers)]
        )
        try:
            response = self._api.call_api(
                method, url, fields, content, _request_timeout=(CONNECT_SECONDS, self._timeout)
            )
            return response.status, response.read()
        except (urllib3.exceptions.HTTPError, ValueError) as error:  # ValueError: a redirect's Location is no URL
            raise UnreachableError(root_cause(error)) from error


def _kind_at(path: str) -> Kind | None:
    """The kind that a path names. None in the core group, where the API server's every 404 is a Status."""
    match path.strip("/").split("/"):
        case ["apis", group, version, "namespaces", _, plural, *_] | ["apis", group, version, plural, *_]:
            return Kind(f"{group}/{version}", "", plural)
        case ["apis", group, version]:
            return Kind(f"{group}/{version}", "", "")
        case _:
            return None


def url_for(connection: Connection, path: str, query: Mapping[str, str] | None) -> str:
    encoded = urlencode({key: value for key, value in (query or {}).items() if value})
    return f"{connection.server}{path}?{encoded}".removesuffix("?")


def decode_reply(status: int, data: bytes) -> Object:
    try:
        body = json.loads(data)
    except ValueError:
        body = None
    if status >= 300:
        error = ApiError(status, body)
        raise GatewayError(status) if status in {404, 409, 410} and not error.from_kubernetes else error
    if not isinstance(body, dict):
        raise UnreachableError(NOT_KUBERNETES)
    return body


def server_version(reply: Object) -> str:
    if not isinstance(version := reply.get("gitVersion"), str):
        raise UnreachableError(NOT_KUBERNETES)
    return version[:100]


def root_cause(error: BaseException) -> str:
    """The innermost error's message, such as "Connection refused", without what HTTP libraries wrap around it."""
    while not isinstance(error, TimeoutError) and (inner := error.__cause__ or error.__context__):
        error = inner
    error = next((item for item in error.args if isinstance(item, OSError)), error)
    if isinstance(error, TimeoutError):
        return "no answer in time"
    # asyncio puts the address where the cause would be. The numbers of TLS and DNS errors are not the system's.
    if isinstance(error, OSError) and error.errno and type(error).__module__ == "builtins":
        return os.strerror(error.errno)
    return str(getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error)
