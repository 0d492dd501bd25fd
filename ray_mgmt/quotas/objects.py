"""The Kubernetes objects that enforce a quota, and reading the quota back from them. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from console.kube import kinds
from console.kube.objects import Object, dig, digest_of, selects
from console.kube.quantities import parse_quantity
from ray_mgmt.core.gpus import NVIDIA
from ray_mgmt.core.kueue import DEFAULT_QUEUE, PRIORITY_VALUES, UNLIMITED, priority_class
from ray_mgmt.quotas.quota import Limit, Quota, canonical

RESOURCE_QUOTA_NAME = "raydeck"
COHORT = "raydeck"
DEFAULT_FLAVOR = "raydeck-default"
OUR_LABELS = {"app.kubernetes.io/managed-by": "raydeck"}
_MOST_RESOURCES = 64
"""In one resource group."""
# Their nodes may come later, or only when a pod asks for one.
_COMMON_RESOURCES = (
    "cpu",
    "memory",
    "ephemeral-storage",
    "hugepages-1Gi",
    "hugepages-2Mi",
    NVIDIA,
    "amd.com/gpu",
    "google.com/tpu",
    *(f"kubernetes.io/{tier}-{name}" for tier in ("batch", "mid") for name in ("cpu", "memory")),
)
_OUR_KEY = re.compile(r"pods|requests\.(cpu|memory|storage|.+/.+)")
_STARVING_KEY = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-.+|(requests|limits)\.(?!storage$).+|(count/)?(pods|services)"
    r"|count/(jobs\.batch|rayclusters\.ray\.io)"
)

Flavors = Mapping[str, Mapping[str, str]]
"""The node labels of each ResourceFlavor."""


def queue_name(namespace: str) -> str:
    return f"raydeck-{namespace}"


def is_ours(obj: Object) -> bool:
    return selects(OUR_LABELS, dig(obj, "metadata", "labels", default={}))


def is_unlimited(amount: Decimal | float) -> bool:
    return amount >= parse_quantity(UNLIMITED)


def resource_quota(namespace: str, quota: Quota, present: Object | None, *, queued: bool) -> Object | None:
    """None if it would limit nothing. It keeps the keys that someone has added, and that a quota cannot state."""
    hard = {key: amount for key, amount in hard_of(present).items() if not _OUR_KEY.fullmatch(key)}
    if not queued:
        hard |= {name if name == "pods" else f"requests.{name}": canonical(name, n) for name, n in quota.totals.items()}
    if quota.storage:
        hard["requests.storage"] = quota.storage
    return _object(kinds.RESOURCE_QUOTA, RESOURCE_QUOTA_NAME, namespace, spec={"hard": hard}) if hard else None


def hard_of(resource_quota: Object | None) -> dict[str, str]:
    return {key: canonical(key, amount) for key, amount in dig(resource_quota, "spec", "hard", default={}).items()}


def starving_keys(resource_quota: Object | None) -> list[str]:
    """Those under which Kubernetes may refuse a part of a job that Kueue has admitted."""
    return sorted(filter(_STARVING_KEY.fullmatch, hard_of(resource_quota)))


def read_resource_quota(obj: Object | None) -> Quota:
    hard = {key.removeprefix("requests."): amount for key, amount in hard_of(obj).items() if _OUR_KEY.fullmatch(key)}
    storage = hard.pop("storage", None)
    return Quota.of_limits((Limit(name, parse_quantity(amount)) for name, amount in hard.items()), storage=storage)


def cluster_queue(namespace: str, quota: Quota, resources: Iterable[str]) -> Object:
    """`resources` are those that jobs may ask for. A null in the spec takes that field away."""
    # In a cohort, a queue that is above a lowered quota would count as a borrower, and could be preempted.
    shares = quota.lend or quota.borrow
    groups: dict[str, dict[str, list[Object]]] = {"": {DEFAULT_FLAVOR: []}}
    for limit in quota.limits:
        # A pod gets one flavor from each group, so each resource that has models needs a group of its own.
        group = groups.setdefault(limit.resource if limit.node_label else "", {})
        group.setdefault(_flavor_name(limit), []).append(_in_cohort(limit, quota) if shares else _plain(limit))
    spec = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "cohortName": COHORT if shares else None,
        # Kueue's default lets a stream of small jobs keep a large or urgent one waiting for ever.
        "queueingStrategy": "BestEffortFIFO" if quota.overtaking else "StrictFIFO",
        "preemption": {
            "reclaimWithinCohort": "Any" if quota.take_back else "Never",
            "withinClusterQueue": "LowerPriority" if quota.preemption else "Never",
        },
        "resourceGroups": list(map(_group, groups.values())),
    }
    spec["resourceGroups"] = groups_covering(spec, resources)
    return _object(kinds.CLUSTER_QUEUE, queue_name(namespace), spec=spec)


def groups_covering(spec: Object, resources: Iterable[str]) -> list[Object]:
    """A ClusterQueue's resource groups, with no limit on those of the resources that they leave out."""
    groups = spec.get("resourceGroups") or []
    covered = {"pods", *(name for group in groups for name in group["coveredResources"])}
    kept = {"lendingLimit": "0", "borrowingLimit": "0"} if spec.get("cohortName") else {}
    added = [
        {"name": name, "nominalQuota": UNLIMITED, **kept}
        for name in dict.fromkeys([*_COMMON_RESOURCES, *resources])
        if name not in covered
    ]
    return [
        _group({DEFAULT_FLAVOR: [*group["flavors"][0]["resources"], *added][:_MOST_RESOURCES]})
        if [flavor["name"] for flavor in group["flavors"]] == [DEFAULT_FLAVOR]
        else group
        for group in groups
    ]


def quota_entries(queue: Object | None) -> Iterator[tuple[str, Object]]:
    """Each resource's entry in a ClusterQueue, with its flavor."""
    for group in dig(queue, "spec", "resourceGroups", default=[]):
        yield from ((flavor["name"], entry) for flavor in group["flavors"] for entry in flavor["resources"])


def limited_entries(queue: Object | None) -> list[tuple[str, Object]]:
    return [item for item in quota_entries(queue) if not is_unlimited(parse_quantity(item[1]["nominalQuota"]))]


def read_cluster_queue(queue: Object | None, flavors: Flavors, storage: str | None) -> Quota:
    entries = limited_entries(queue)

    def shares(key: str) -> bool:
        in_cohort = bool(dig(queue, "spec", "cohortName"))
        return in_cohort and any(key not in entry or parse_quantity(entry[key]) for _flavor, entry in entries)

    return Quota.of_limits(
        (
            Limit(entry["name"], parse_quantity(entry["nominalQuota"]), node_label_of(flavors, flavor))
            for flavor, entry in entries
        ),
        storage=storage,
        lend=shares("lendingLimit"),
        borrow=shares("borrowingLimit"),
        take_back=dig(queue, "spec", "preemption", "reclaimWithinCohort", default="Never") != "Never",
        preemption=dig(queue, "spec", "preemption", "withinClusterQueue", default="Never") != "Never",
        overtaking=dig(queue, "spec", "queueingStrategy") == "BestEffortFIFO",
    )


def node_label_of(flavors: Flavors, flavor: str) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(flavors.get(flavor, {}).items()))


def local_queue(namespace: str) -> Object:
    return _object(kinds.LOCAL_QUEUE, DEFAULT_QUEUE, namespace, spec={"clusterQueue": queue_name(namespace)})


def resource_flavors(quota: Quota) -> list[Object]:
    """Teams share them, since only what has the same flavor can be lent."""
    models = {_flavor_name(limit): limit.node_label.split("=") for limit in quota.limits if limit.node_label}
    return [
        _object(kinds.RESOURCE_FLAVOR, DEFAULT_FLAVOR, spec={}),
        *(
            _object(kinds.RESOURCE_FLAVOR, name, spec={"nodeLabels": {key: value}})
            for name, (key, value) in models.items()
        ),
    ]


def priority_classes() -> list[Object]:
    kind = kinds.WORKLOAD_PRIORITY_CLASS
    return [_object(kind, priority_class(priority), value=value) for priority, value in PRIORITY_VALUES.items()]


def _flavor_name(limit: Limit) -> str:
    if not limit.node_label:
        return DEFAULT_FLAVOR
    model = re.sub("[^a-z0-9]+", "-", limit.node_label.partition("=")[2].lower())
    return f"raydeck-{model}-{digest_of([limit.resource, limit.node_label])[:8]}"


def _plain(limit: Limit) -> Object:
    return {"name": limit.resource, "nominalQuota": canonical(limit.resource, limit.amount)}


def _in_cohort(limit: Limit, quota: Quota) -> Object:
    """In a cohort, Kueue lends and borrows everything unless it is told not to."""
    allowed = {"lendingLimit": quota.lend, "borrowingLimit": quota.borrow}
    return _plain(limit) | {key: "0" for key, on in allowed.items() if not on or limit.resource == "pods"}


def _group(flavors: Mapping[str, list[Object]]) -> Object:
    return {
        "coveredResources": [entry["name"] for entry in next(iter(flavors.values()))],
        "flavors": [{"name": name, "resources": entries} for name, entries in flavors.items()],
    }


def _object(kind: kinds.Kind, name: str, namespace: str = "", **content: object) -> Object:
    metadata = {"name": name, "labels": OUR_LABELS} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **content}
