"""An add-on as the cluster has it now: its Helm release, its components, and what it has written on nodes."""

from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from django.utils.functional import cached_property

from addons.catalog.definition import Addon
from addons.releases.models import Installation
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.helm import Helm
from console.kube.objects import Object, dig, merged, selects
from console.kube.releases import RELEASE_NAME, RELEASE_NAMESPACE, Revision, detach, mark_failed, owner_of, revisions

CHART_LABEL = "helm.sh/chart"
CONTROLLERS = (kinds.DEPLOYMENT, kinds.DAEMON_SET)


def helm_for(client: Client) -> Helm:
    """A Helm for reading. An operation has its own, which logs and can be cancelled."""
    return Helm(settings.HELM, settings.CACHE_DIR / "helm", client.connection)


def component_names(addon: Addon) -> set[str]:
    """ACK's packaging puts `ack-` before each."""
    return {
        f"{prefix}{component.name}" for component in addon.components for prefix in ("", "ack-")
    } | addon.former_names


def is_component(addon: Addon, obj: Object) -> bool:
    """Whether a controller is the add-on's, whoever installed it. `status.components_of` does this in SQL."""
    labels = dig(obj, "metadata", "labels", default={})
    return (
        obj["metadata"]["name"] in component_names(addon)
        or labels.get(CHART_LABEL, "").rpartition("-")[0] == addon.chart
        or any(selects(component.labels, labels) for component in addon.components)
    )


def all_controllers(client: Client, *, metadata_only: bool = False) -> list[Object]:
    """Every Deployment and DaemonSet, each with its kind, which a list's items lack."""
    return [
        item | {"kind": kind.name} for kind in CONTROLLERS for item in client.list(kind, metadata_only=metadata_only)
    ]


def live_components(client: Client, addon: Addon) -> list[Object]:
    """The metadata of the add-on's Deployments and DaemonSets, whoever installed them."""
    return [item for item in all_controllers(client, metadata_only=True) if is_component(addon, item)]


def installation_of(addon: Addon, cluster: Cluster) -> Installation | None:
    return Installation.objects.filter(cluster=cluster, addon=addon.name).first()


@dataclass(frozen=True)
class Release:
    client: Client
    helm: Helm
    addon: Addon
    name: str
    namespace: str

    @classmethod
    def of(cls, client: Client, helm: Helm, addon: Addon, installation: Installation) -> "Release":
        return cls(client, helm, addon, installation.release, installation.release_namespace)

    def history(self) -> list[Revision]:
        return revisions(self.client, self.name, self.namespace)

    def last_good(self) -> int:
        """The number of the last deployed revision, or zero if there is none."""
        return max((revision.number for revision in self.history() if revision.status == "deployed"), default=0)

    def unlock(self, *, after: int = 0) -> list[Revision]:
        """Closes the revisions past `after` that Helm left pending, which would block every later change."""
        pending = [revision for revision in self.history() if revision.pending and revision.number > after]
        for revision in pending:
            mark_failed(self.client, revision)
        return pending

    def overwrite_conflicts(self, objects: list[Object]) -> None:
        """Overwrites the manual edits that Helm would merge into something invalid, such as a renumbered port."""
        for obj in objects:
            if "spec" in obj and (kind := self.client.kind_of(obj)) and (live := self.live(obj)) and self.owns(live):
                try:
                    self.client.apply(kind, obj, dry_run=True, manager="helm")
                except ApiError as error:
                    # Helm will report any other refusal, and this one if it stands.
                    with suppress(ApiError):
                        if error.status == 422:
                            self.client.overlay(kind, obj)

    def roll_back(self, revision: int) -> None:
        self.overwrite_conflicts(self.as_stored(self.helm.manifest(self.name, self.namespace, revision)))
        self.helm.roll_back(self.name, self.namespace, revision)

    def remove_failed_hooks(self) -> None:
        """Helm leaves the objects of a hook that has failed, and a Job among them would go on trying."""
        failed = [revision for revision in self.history()[-1:] if revision.status == "failed"]
        for hook in (
            self.with_namespaces(self.helm.hooks(self.name, self.namespace, failed[0].number)) if failed else []
        ):
            live, kind = self.live(hook), self.client.kind_of(hook)
            policy = dig(live, "metadata", "annotations", "helm.sh/hook-delete-policy", default="")
            if live and kind and "hook-succeeded" in policy:
                meta = live["metadata"]
                self.client.delete(kind, meta.get("namespace", ""), meta["name"], uid=meta["uid"])

    @cached_property
    def objects(self) -> list[Object]:
        """The objects of the last good revision, or else of the last."""
        revision = self.last_good() or max((revision.number for revision in self.history()), default=0)
        return self.as_stored(self.helm.manifest(self.name, self.namespace, revision)) if revision else []

    def as_stored(self, objects: list[Object]) -> list[Object]:
        """The objects as Helm's record has them after our post-renderer: without CRDs and users' ConfigMap data."""
        return self.with_namespaces(
            [
                {key: value for key, value in obj.items() if key != "data" or not self.holds_user_data(obj)}
                for obj in objects
                if obj["kind"] != kinds.CRD.name
            ]
        )

    def holds_user_data(self, obj: Object) -> bool:
        return obj["kind"] == kinds.CONFIG_MAP.name and obj["metadata"]["name"] in self.addon.user_data

    def with_helm_metadata(self, obj: Object) -> Object:
        """A copy with the label and annotations by which Helm knows an object as this release's."""
        annotations = {RELEASE_NAME: self.name, RELEASE_NAMESPACE: self.namespace}
        return merged(
            obj, {"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}}
        )

    def detach(self, namespace: str) -> None:
        """Takes CRDs and users' ConfigMap data out of Helm's records, so that no upgrade or rollback resets them."""
        self.hold_user_data(namespace)
        history = self.history()
        for revision in history:
            if revision.status == "deployed" or revision == history[-1]:
                detach(self.client, revision, list(self.addon.user_data))

    def with_namespaces(self, objects: list[Object]) -> list[Object]:
        """Copies of the objects with their namespace filled in, or empty for a cluster-scoped one."""

        def namespace(obj: Object) -> str:
            kind = self.client.kind_of(obj)
            return "" if kind and not kind.namespaced else obj["metadata"].get("namespace") or self.namespace

        return [merged(obj, {"metadata": {"namespace": namespace(obj)}}) for obj in objects]

    def live(self, obj: Object) -> Object | None:
        kind = self.client.kind_of(obj)
        return self.client.find(kind, obj["metadata"]["namespace"], obj["metadata"]["name"]) if kind else None

    def owns(self, obj: Object) -> bool:
        return owner_of(obj) == (self.namespace, self.name)

    def controllers(self) -> list[Object]:
        """The release's Deployments and DaemonSets, as they are now."""
        return [item for item in all_controllers(self.client) if self.owns(item)]

    def pods(self, controllers: list[Object]) -> list[Object]:
        return [
            pod
            for item in controllers
            if (labels := dig(item, "spec", "selector", "matchLabels"))
            for pod in self.client.list(
                kinds.POD, item["metadata"]["namespace"], selector=",".join(map("=".join, labels.items()))
            )
        ]

    def user_data(self, namespace: str) -> dict[str, dict[str, str]]:
        found = {name: self.client.find(kinds.CONFIG_MAP, namespace, name) for name in self.addon.user_data}
        return {name: config["data"] for name, config in found.items() if config and config.get("data")}

    def hold_user_data(self, namespace: str, restoring: dict[str, dict[str, str]] | None = None) -> None:
        """Makes the console a manager of these keys, so that they stay when Helm lets go of them."""
        for name, initial in self.addon.user_data.items():
            if config := self.client.find(kinds.CONFIG_MAP, namespace, name):
                metadata = {
                    "name": name,
                    "namespace": namespace,
                    "resourceVersion": config["metadata"]["resourceVersion"],
                }
                data = (restoring or {}).get(name) or config.get("data") or initial
                self.client.apply(
                    kinds.CONFIG_MAP,
                    {"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, "metadata": metadata, "data": data},
                )


def title_of(obj: Object) -> str:
    return f"{obj['kind']}/{obj['metadata']['name']}"


def identity(obj: Object) -> tuple[str, str]:
    return title_of(obj), obj["metadata"]["namespace"]


@dataclass(frozen=True)
class NodeTraces:
    """What an add-on has written on a node, which `helm uninstall` does not remove."""

    node: str
    resources: list[str]
    annotations: list[str]


def node_traces(addon: Addon, node: Object) -> NodeTraces | None:
    offered = {**dig(node, "status", "capacity", default={}), **dig(node, "status", "allocatable", default={})}
    resources = [name for name in addon.traces.node_resources if name in offered]
    annotations = [
        key for key in dig(node, "metadata", "annotations", default={}) if key.startswith(addon.traces.node_annotations)
    ]
    return NodeTraces(node["metadata"]["name"], resources, sorted(annotations)) if resources or annotations else None


def clean_node(client: Client, traces: NodeTraces) -> None:
    if gone := dict.fromkeys(traces.resources):
        client.patch(kinds.NODE, "", traces.node, {"status": {"capacity": gone, "allocatable": gone}}, "status")
    if traces.annotations:
        client.patch(kinds.NODE, "", traces.node, {"metadata": {"annotations": dict.fromkeys(traces.annotations)}})
