"""Decides what is a leftover and what is someone else's. It asks no cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from addons.catalog.definition import Addon, Traces
from addons.leftovers.items import Category, Leftover, Report
from addons.leftovers.vendors import Vendor
from addons.releases.crds import own_finalizers
from addons.releases.release import CHART_LABEL, is_component, node_traces
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.kinds import Kind
from console.kube.objects import Object, dig
from console.kube.releases import owner_of

WEBHOOK_KINDS = {kind.name: kind for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)}


@dataclass(frozen=True)
class Definition:
    crd: Object
    objects: Sequence[Object] = ()
    """The metadata of the CRD's objects."""
    unreadable: str = ""


@dataclass(frozen=True, kw_only=True)
class Facts:
    version: str = ""
    vendors: Sequence[Vendor] = ()
    workloads: Sequence[Object] = ()
    releases: frozenset[tuple[str, str]] = frozenset()
    """The namespace and name of each Helm release that exists."""
    definitions: Sequence[Definition] = ()
    webhooks: Sequence[Object] = ()
    services: Mapping[str, bool] = field(default_factory=dict)
    """Whether each `namespace/name` that a webhook calls exists."""
    config_maps: Sequence[Object] = ()
    priority_classes: Sequence[Object] = ()
    nodes: Sequence[Object] = ()


def may_be_ours(traces: Traces, crd_name: str) -> bool:
    own_group = crd_name.endswith(tuple(f".{group}" for group in traces.crd_groups))
    return own_group or crd_name in {*traces.vendor_crds, *traces.shared_crds}


def served_kind(crd: Object) -> Kind | None:
    """A version that is not served would list as empty. The stored one is best, since it needs no conversion."""
    served = [version for version in crd["spec"]["versions"] if version.get("served")]
    return kinds.kind_defined_by({"spec": crd["spec"] | {"versions": served}}) if served else None


def services_called(configuration: Object) -> list[str]:
    """An empty name stands for a webhook that is called by URL."""
    services = (dig(hook, "clientConfig", "service") for hook in configuration.get("webhooks") or [])
    return sorted({"{namespace}/{name}".format(**service) if service else "" for service in services})


def installed_because(addon: Addon, facts: Facts) -> str:
    for item in facts.workloads:
        meta = item["metadata"]
        if is_component(addon, item) or _is_named(addon, facts, meta["name"]):
            where = f"{item['kind']} {meta['namespace']}/{meta['name']}"
            return _("%(workload)s is in the cluster.") % {"workload": where}
    for release in sorted(facts.releases):
        if _is_named(addon, facts, release[1]):
            return _("Its Helm release %(release)s exists.") % {"release": "/".join(release)}
    return ""


def classify(addon: Addon, facts: Facts) -> Report:
    if reason := installed_because(addon, facts):
        return Report([], [], reason)
    found = [*_webhooks(addon.traces, facts), *_config_maps(addon.traces, facts), *_nodes(addon, facts)]
    found += [item for definition in facts.definitions for item in _of_definition(addon, facts, definition)]
    found += [
        _leftover(Category.PRIORITY_CLASS, kinds.PRIORITY_CLASS, item, _held_by_release(facts, item))
        for item in facts.priority_classes
    ]
    found.sort(key=lambda item: (list(Category).index(item.category), item.id))
    return Report([item for item in found if not item.withheld], [item for item in found if item.withheld])


def _is_named(addon: Addon, facts: Facts, name: str) -> bool:
    aliases = {alias for vendor in facts.vendors for alias in vendor.packagings.get(addon.name, ())}
    return name in {addon.name, addon.chart, f"cceaddon-{addon.name}", *aliases}


def _held_by_release(facts: Facts, obj: Object) -> str:
    if (owner := owner_of(obj)) and owner in facts.releases:
        return _("It belongs to the Helm release %(release)s.") % {"release": "/".join(owner)}
    return ""


def _leftover(category: Category, kind: Kind, obj: Object, withheld: str, details: Sequence[str] = ()) -> Leftover:
    meta = obj["metadata"]
    return Leftover(category, kind, meta.get("namespace", ""), meta["name"], meta["uid"], tuple(details), 0, withheld)


def _of_definition(addon: Addon, facts: Facts, definition: Definition) -> Iterator[Leftover]:
    crd, name = definition.crd, definition.crd["metadata"]["name"]
    if not may_be_ours(addon.traces, name):
        return
    vendor = next((item for item in facts.vendors if item.version_mark in facts.version and name in item.crds), None)
    foreign = _held_by_release(facts, crd)
    if vendor:
        foreign = _("It comes with every %(vendor)s cluster.") % {"vendor": vendor.name}
    elif not foreign and name in addon.traces.shared_crds and not _names_our_release(addon, facts, crd):
        foreign = _("Other software installs it too, and nothing shows that this add-on did.")
    in_use = definition.unreadable or _in_use(facts, definition)
    whole = replace(_leftover(Category.CRD, kinds.CRD, crd, foreign or in_use), objects=len(definition.objects))
    yield whole
    if vendor and name in vendor.emptiable_crds and definition.objects:
        yield replace(whole, category=Category.OBJECTS, withheld=in_use)
    if kind := served_kind(crd):
        for obj in definition.objects:
            if obj["metadata"].get("deletionTimestamp") and (finalizers := own_finalizers(addon.traces, obj)):
                yield _leftover(Category.STUCK, kind, obj, _held_by_release(facts, obj), finalizers)


def _in_use(facts: Facts, definition: Definition) -> str:
    for obj in definition.objects:
        if (owner := owner_of(obj)) and owner in facts.releases:
            message = _("Its object %(name)s belongs to the Helm release %(release)s.")
            return message % {"name": obj["metadata"]["name"], "release": "/".join(owner)}
    return ""


def _names_our_release(addon: Addon, facts: Facts, crd: Object) -> bool:
    owner, chart = owner_of(crd), dig(crd, "metadata", "labels", CHART_LABEL, default="")
    return owner is not None and (_is_named(addon, facts, owner[1]) or chart.rpartition("-")[0] == addon.chart)


def _webhooks(traces: Traces, facts: Facts) -> Iterator[Leftover]:
    for item in facts.webhooks:
        if any(part in item["metadata"]["name"] for part in traces.webhooks):
            called, withheld = services_called(item), _held_by_release(facts, item)
            if "" in called:
                withheld = _("It calls a URL, which may still answer.")
            elif alive := [service for service in called if facts.services[service]]:
                withheld = _("Its Service %(name)s exists.") % {"name": alive[0]}
            yield _leftover(Category.WEBHOOK, WEBHOOK_KINDS[item["kind"]], item, withheld, called)


def _config_maps(traces: Traces, facts: Facts) -> Iterator[Leftover]:
    writers = {name for vendor in facts.vendors for name in vendor.node_config_map_writers}
    running = sorted(writers & {item["metadata"]["name"] for item in facts.workloads})
    written = _("%(name)s is installed, and keeps it.") % {"name": running[0]} if running else ""
    for item in facts.config_maps:
        if traces.node_config_map_suffix and item["metadata"]["name"].endswith(traces.node_config_map_suffix):
            yield _leftover(Category.CONFIG_MAP, kinds.CONFIG_MAP, item, written or _held_by_release(facts, item))


def _nodes(addon: Addon, facts: Facts) -> Iterator[Leftover]:
    for node in facts.nodes:
        if traces := node_traces(addon, node):
            yield _leftover(Category.NODE, kinds.NODE, node, "", [*traces.resources, *traces.annotations])
