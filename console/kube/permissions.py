"""Asking the API server what a credential may do."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from console.kube.client import Client
from console.kube.kinds import ACCESS_REVIEW, Kind
from console.kube.objects import dig


@dataclass(frozen=True, order=True)
class Permission:
    group: str
    resource: str
    subresource: str
    verb: str
    name: str = ""
    """The name of the one object that it covers. Empty for all objects."""

    def __str__(self) -> str:
        """As `kubectl auth can-i` takes it: `list rayjobs.ray.io`, `get pods/log`."""
        resource = ".".join(filter(None, [self.resource, self.group]))
        return f"{self.verb} {'/'.join(filter(None, [resource, self.name, self.subresource]))}"


def permissions(kind: Kind, *verbs: str, subresource: str = "", name: str = "") -> set[Permission]:
    return {Permission(kind.group, kind.plural, subresource, verb, name) for verb in verbs}


def missing(client: Client, required: Iterable[Permission]) -> list[Permission]:
    """The permissions among `required` that the credential lacks across the whole cluster."""

    def allowed(permission: Permission) -> bool:
        review = {
            "apiVersion": ACCESS_REVIEW.api_version,
            "kind": ACCESS_REVIEW.name,
            "spec": {"resourceAttributes": vars(permission)},
        }
        return bool(dig(client.create(ACCESS_REVIEW, review), "status", "allowed"))

    if allowed(Permission("*", "*", "", "*")):
        return []
    ordered = sorted(required)
    with ThreadPoolExecutor(8) as pool:
        return [
            permission for permission, granted in zip(ordered, pool.map(allowed, ordered), strict=True) if not granted
        ]
