"""An add-on's CRDs. The console applies them itself, and only ever moves them forward.

Helm never upgrades those in `crds/`. Those among the templates it would take back in a rollback, which the API server
refuses once a newer version has been stored, and would delete with all their objects when a value turns them off.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from addons.catalog.definition import Traces
from addons.releases.release import Release
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object, dig, merged, pick
from console.kube.quantities import version_key

VERSION_ANNOTATION = "raydeck.io/chart-version"


def supersedes(crd: Object, live: Object | None, version: str, *, upgrading: bool) -> bool:
    """Whether the chart's CRD may take the live one's place. An older schema would prune fields from users' objects."""
    if live is None:
        return True
    if not set(dig(live, "status", "storedVersions", default=[])) <= {item["name"] for item in crd["spec"]["versions"]}:
        return False
    if applied := dig(live, "metadata", "annotations", VERSION_ANNOTATION):
        return version_key(version) >= version_key(applied)
    # Someone else applied it, and it does not say from which version. Schemas grow, so a larger one is a newer one.
    return upgrading or _fields(crd["spec"]["versions"]) >= _fields(live["spec"]["versions"])


def is_in_place(crd: Object, live: Object | None) -> bool:
    """Whether the live CRD matches already. Applying a large one takes seconds, too long for an annotation alone."""
    marks = pick(crd["metadata"], "labels", "annotations")
    marks["annotations"] = {
        key: value for key, value in (marks.get("annotations") or {}).items() if key != VERSION_ANNOTATION
    }
    desired = {"spec": crd["spec"], "metadata": {part: values for part, values in marks.items() if values}}
    return live is not None and merged(live, desired) == live


def _fields(schema: Any) -> int:
    if isinstance(schema, list):
        return sum(map(_fields, schema))
    return len(schema.get("properties") or ()) + _fields(list(schema.values())) if isinstance(schema, dict) else 0


def crds_to_apply(
    release: Release, crds: list[Object], version: str, installed: str | None
) -> list[tuple[Object, Object | None]]:
    """The chart's CRDs that may be applied, each with the live one that it replaces."""
    upgrading = installed is not None and version_key(version) > version_key(installed)
    pairs = ((crd, release.client.find(kinds.CRD, "", crd["metadata"]["name"])) for crd in crds)
    return [
        (merged(crd, {"metadata": {"annotations": {VERSION_ANNOTATION: version}}}), live)
        for crd, live in pairs
        if supersedes(crd, live, version, upgrading=upgrading)
    ]


def apply_crds(client: Client, pairs: list[tuple[Object, Object | None]]) -> None:
    """Several at once, since each keeps only one of the API server's cores busy."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(client.apply, kinds.CRD), [crd for crd, live in pairs if not is_in_place(crd, live)]))


def owned_crds(release: Release) -> list[Object]:
    """The metadata of the CRDs that came from the chart's templates, and so go when the release does."""
    return [crd["metadata"] for crd in release.client.list(kinds.CRD, metadata_only=True) if release.owns(crd)]


def delete_owned_crds(release: Release, only: Collection[str] | None = None) -> list[str]:
    """Returns the names of those that were still there."""
    owned = [meta for meta in owned_crds(release) if only is None or meta["name"] in only]
    for meta in owned:
        if release.addon.traces.finalizers and (crd := release.client.find(kinds.CRD, "", meta["name"])):
            _free_objects(release, crd)
        release.client.delete(kinds.CRD, "", meta["name"], uid=meta["uid"])
    return [meta["name"] for meta in owned]


def _free_objects(release: Release, crd: Object) -> None:
    """The add-on has gone. Its finalizers would hold the CRD for ever, and so would objects that it had to convert."""
    client, kind = release.client, kinds.kind_defined_by(crd)
    if dig(crd, "spec", "conversion", "webhook") and dig(crd, "status", "storedVersions", 1):
        client.patch(kinds.CRD, "", crd["metadata"]["name"], {"spec": {"conversion": None}})
    # The API server takes a moment to follow that. An uninstall comes back until the CRD has gone.
    try:
        for obj in client.list(kind, metadata_only=True):
            remove_finalizers(client, release.addon.traces, kind, obj)
    except ApiError as error:
        if error.status != 500:
            raise


def own_finalizers(traces: Traces, obj: Object) -> list[str]:
    return [name for name in dig(obj, "metadata", "finalizers", default=[]) if name.startswith(traces.finalizers)]


def remove_finalizers(client: Client, traces: Traces, kind: kinds.Kind, obj: Object) -> None:
    """Takes off the add-on's, and no others."""
    if ours := own_finalizers(traces, obj):
        meta = obj["metadata"]
        others = [name for name in meta["finalizers"] if name not in ours]
        changes = {"metadata": {"finalizers": others, "resourceVersion": meta["resourceVersion"]}}
        try:
            client.patch(kind, meta.get("namespace", ""), meta["name"], changes)
        except ApiError as error:
            # Gone, or changed meanwhile; the next round sees which.
            if error.status not in {404, 409}:
                raise
