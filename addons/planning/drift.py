"""Manual edits to a release's objects: what applying the release again would change."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from addons.planning.diffs import diff
from addons.releases.preserved_config import with_preserved_config
from addons.releases.release import Release, title_of
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.kinds import SECRET, Kind
from console.kube.objects import Object, dig, pick


@dataclass(frozen=True)
class Drift:
    object: str
    missing: bool
    diff: list[str]
    """From the cluster's state to the release's."""
    restarts: bool = False


def find_drift(release: Release) -> list[Drift]:
    """The API server does the comparing, by a dry run, so defaults and spellings of quantities are no difference.

    A field that was added by hand is not reported, since a change would leave it alone.
    """
    objects = [obj for obj in release.objects if release.client.kind_of(obj)]
    with ThreadPoolExecutor(8) as pool:
        return list(filter(None, pool.map(lambda obj: _drift(release, obj), objects)))


def _drift(release: Release, obj: Object) -> Drift | None:
    live, kind = release.live(obj), release.client.kind_of(obj)
    if live is None or kind is None:
        return Drift(title_of(obj), missing=True, diff=[])
    if obj["kind"] == SECRET.name or obj["kind"] in release.addon.self_managed:
        return None
    try:
        restored = _content(_restored(release.client, kind, with_preserved_config(release.addon, obj, live)))
    except ApiError as error:
        if error.status != 422:
            raise
        return Drift(title_of(obj), missing=False, diff=[str(error)])
    if _content(live) == restored:
        return None
    restarts = dig(live, "spec", "template") != dig(restored, "spec", "template")
    return Drift(title_of(obj), missing=False, diff=diff(_content(live), restored), restarts=restarts)


def _restored(client: Client, kind: Kind, obj: Object) -> Object:
    """The object as `Release.overwrite_conflicts` and Helm would leave it."""
    try:
        return client.apply(kind, obj, dry_run=True)
    except ApiError as error:
        if error.status != 422 or "spec" not in obj:
            raise
        return client.overlay(kind, obj, dry_run=True)


def _content(obj: Object) -> Object:
    metadata = pick(obj["metadata"], "name", "labels", "annotations")
    # Helm sets this label itself, whatever the chart says.
    labels = {key: value for key, value in metadata.get("labels", {}).items() if key != "app.kubernetes.io/managed-by"}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata | {"labels": labels}}
