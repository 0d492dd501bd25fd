"""Namespaces on which nobody may be made a developer, since the role includes a namespace's Secrets and accounts."""

from collections.abc import Callable

from console.clusters.models import Cluster
from console.core.messages import gettext as _

Reason = Callable[[Cluster, str], str | None]


def _is_system(cluster: Cluster, namespace: str) -> str | None:
    if namespace.startswith("kube-") or namespace.endswith("-system"):
        return _("%(namespace)s is a system namespace.") % {"namespace": namespace}
    return None


_reasons: list[Reason] = [_is_system]
_temporary_reasons: list[Reason] = []


def register(reason: Reason, *, temporary: bool = False) -> None:
    """A temporary reason holds developers back until it is mended, and does not stand in the way of a grant."""
    (_temporary_reasons if temporary else _reasons).append(reason)


def why_closed(cluster: Cluster, namespace: str) -> str | None:
    """Why its developers may only look."""
    return next(filter(None, (reason(cluster, namespace) for reason in [*_reasons, *_temporary_reasons])), None)


def why_reserved(cluster: Cluster, namespace: str) -> str | None:
    return next(filter(None, (reason(cluster, namespace) for reason in _reasons)), None)
