"""Whether a cluster serves a kind, by its discovery API.

For an API group that it does not have, the API server answers the same plain 404 as a gateway that has lost its route.
So a kind counts as absent only when a discovery document was read and does not list it.
"""

from collections.abc import Awaitable, Callable

from console.kube.errors import NOT_KUBERNETES, UnreachableError
from console.kube.kinds import Kind
from console.kube.objects import Object


def is_served(get: Callable[[str], Object], kind: Kind) -> bool:
    """A kind with no plural stands for its whole API version. Raises KubeError if discovery does not answer."""
    if kind.group and not _lists_version(get("/apis"), kind):
        return False
    return _lists_resource(get(_version_path(kind)), kind)


async def ais_served(get: Callable[[str], Awaitable[Object]], kind: Kind) -> bool:
    if kind.group and not _lists_version(await get("/apis"), kind):
        return False
    return _lists_resource(await get(_version_path(kind)), kind)


def _version_path(kind: Kind) -> str:
    return Kind(kind.api_version, "", "").path()


def _lists_version(document: Object, kind: Kind) -> bool:
    groups = _entries(document, "APIGroupList", "groups")
    return any(version["groupVersion"] == kind.api_version for group in groups for version in group["versions"])


def _lists_resource(document: Object, kind: Kind) -> bool:
    return any(kind.plural in {"", item["name"]} for item in _entries(document, "APIResourceList", "resources"))


def _entries(document: Object, kind: str, key: str) -> list[Object]:
    if document.get("kind") != kind:
        raise UnreachableError(NOT_KUBERNETES)
    return document.get(key) or []
