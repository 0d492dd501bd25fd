"""The Kueue of a cluster, whoever installed it: how it treats a namespace's Ray objects, and its queues."""

from contextlib import suppress
from dataclasses import dataclass

import yaml
from django.utils.functional import cached_property

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.nested import items_at, mapping_at, put
from console.kube.objects import Object, dig
from console.mirror.queries import has_labels, rows
from ray_mgmt.core.kuberay_version import Version, version_in
from ray_mgmt.core.kueue import DEFAULT_QUEUE, ELASTIC_ANNOTATION, QUEUE_NAME_LABEL
from ray_mgmt.core.kueue_setup import PREFIX, QUEUED_KINDS, KueueSetup, queue_name
from ray_mgmt.core.specs import CLUSTER_SPEC_KEYS
from ray_mgmt.core.worker_groups import cluster_spec
from ray_mgmt.core.workloads import BY_KIND

_ABSENT = KueueSetup(seen=True, manages=False)


@dataclass(frozen=True)
class Counting:
    """What Kueue's configuration says of resources."""

    ignored_prefixes: tuple[str, ...] = ()
    replaced: frozenset[str] = frozenset()
    """Those that it counts as some other resource."""
    ignores_uncovered: bool = False

    def counts(self, resource: str) -> bool:
        return not resource.startswith(self.ignored_prefixes) and resource not in self.replaced


class InstalledKueue:
    """For one request. Each thing is read from the cluster once, and only if it is needed."""

    def __init__(self, client: Client, cluster: Cluster, namespace: str) -> None:
        self.client, self.cluster, self.namespace = client, cluster, namespace
        self._listed: dict[str, dict[str, Object]] = {}
        self._setups: dict[str, KueueSetup] = {}

    def every(self, kind: kinds.Kind) -> dict[str, Object]:
        """By name: the namespace's, or the cluster's for a kind that has no namespace."""
        if kind.name not in self._listed:
            found = self.client.list(kind, self.namespace if kind.namespaced else "")
            self._listed[kind.name] = {item["metadata"]["name"]: item for item in found}
        return self._listed[kind.name]

    def if_readable(self, kind: kinds.Kind) -> dict[str, Object] | None:
        try:
            return self.every(kind)
        except ApiError as error:
            if error.status != 403:
                raise
        return None

    def cluster_queue(self, queue: str) -> Object | None:
        name = dig(self.if_readable(kinds.LOCAL_QUEUE), queue, "spec", "clusterQueue")
        return (self.if_readable(kinds.CLUSTER_QUEUE) or {}).get(name) if name else None

    def flavors_of(self, queue: str) -> list[Object]:
        groups = items_at(self.cluster_queue(queue), "spec", "resourceGroups")
        names = {flavor["name"] for group in groups for flavor in group["flavors"]}
        known = (self.if_readable(kinds.RESOURCE_FLAVOR) or {}) if names else {}
        return [flavor for name, flavor in known.items() if name in names]

    def default_requests(self) -> Object:
        """What the namespace's LimitRanges give a container that requests nothing."""
        ranges = (self.if_readable(kinds.LIMIT_RANGE) or {}).values()
        limits = [
            limit for item in ranges for limit in items_at(item, "spec", "limits") if limit["type"] == "Container"
        ]
        return {name: amount for limit in limits[::-1] for name, amount in mapping_at(limit, "defaultRequest").items()}

    def setup_for(self, obj: Object) -> KueueSetup:
        if obj["kind"] not in QUEUED_KINDS:
            return _ABSENT
        if self.if_readable(kinds.LOCAL_QUEUE) == {} and PREFIX not in repr(obj):
            return _ABSENT
        return self.setup_of_kind(obj["kind"])

    def setup_of_kind(self, kind: str) -> KueueSetup:
        if kind not in self._setups:
            self._setups[kind] = self._tried(kind)
        return self._setups[kind]

    def _tried(self, kind: str) -> KueueSetup:
        """Dry runs show what no setting does: whether Kueue is running, and for which kinds and namespaces."""
        queues = self.if_readable(kinds.LOCAL_QUEUE)
        has_default, elastic = DEFAULT_QUEUE in (queues or {}), True
        try:
            if queues is None:
                has_default = bool(queue_name(self._trial(kind, "", elastic=False)))
            try:
                made = self._trial(kind, DEFAULT_QUEUE, elastic=True)
            except ApiError as error:
                if "enableInTreeAutoscaling" not in str(error):
                    raise
                made, elastic = self._trial(kind, DEFAULT_QUEUE, elastic=False), False
            manages = bool(made["spec"].get("suspend") or cluster_spec(made).get("suspend"))
        except ApiError as error:
            if error.is_transient or error.status == 401:
                raise
            # Another admission rule has refused the trial.
            manages = bool(queues)
        return KueueSetup(True, True, has_default, elastic, self._version) if manages else _ABSENT

    def _trial(self, kind: str, queue: str, *, elastic: bool) -> Object:
        head = {"rayStartParams": {}, "template": {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}}
        obj: Object = {"apiVersion": kinds.RAY_CLUSTER.api_version, "kind": kind}
        obj["metadata"] = {"generateName": "trial-", "namespace": self.namespace}
        put(obj, ("spec", *CLUSTER_SPEC_KEYS[kind]), {"headGroupSpec": head, "enableInTreeAutoscaling": elastic})
        put(obj, ("spec", "shutdownAfterJobFinishes"), kind == kinds.RAY_JOB.name or None)
        put(obj, ("metadata", "labels", QUEUE_NAME_LABEL), queue)
        put(obj, ("metadata", "annotations", ELASTIC_ANNOTATION), "true" if elastic else None)
        return self.client.create(BY_KIND[kind].kind, obj, dry_run=True)

    @cached_property
    def _manager(self) -> Object | None:
        marks = {"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"}
        row = rows(self.cluster, kinds.DEPLOYMENT.name).filter(has_labels(marks)).order_by("pk").first()
        with suppress(ApiError):
            return self.client.find(kinds.DEPLOYMENT, row.namespace, row.name) if row else None
        return None

    @property
    def _version(self) -> Version:
        image = dig(self._manager, "spec", "template", "spec", "containers", 0, "image", default="")
        return version_in(image.partition("@")[0].rpartition("/")[2].partition(":")[2])

    @cached_property
    def counting(self) -> Counting | None:
        """None if its configuration cannot be seen."""
        if self._manager is None:
            return None
        resources: Object = {}
        try:
            for volume in items_at(self._manager, "spec", "template", "spec", "volumes"):
                name = dig(volume, "configMap", "name")
                found = name and self.client.find(kinds.CONFIG_MAP, self._manager["metadata"]["namespace"], name)
                for text in mapping_at(found, "data").values():
                    resources |= mapping_at(yaml.safe_load(text), "resources")
        except (ApiError, yaml.YAMLError):
            return None
        changes = items_at(resources, "transformations")
        return Counting(
            tuple(map(str, resources.get("excludeResourcePrefixes") or [])),
            frozenset(str(change.get("input")) for change in changes if change.get("strategy") == "Replace"),
            resources.get("quotaCheckStrategy") == "IgnoreUndeclared",
        )
