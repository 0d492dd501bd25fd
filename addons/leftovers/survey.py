"""Reads from the cluster the facts that `classify` needs."""

from dataclasses import replace

from addons.catalog.definition import Addon
from addons.leftovers.classify import (
    WEBHOOK_KINDS,
    Definition,
    Facts,
    classify,
    installed_because,
    may_be_ours,
    served_kind,
    services_called,
)
from addons.leftovers.items import Report
from addons.leftovers.vendors import VENDORS
from addons.releases.release import all_controllers, installation_of
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import join
from console.core.problems import explain
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object
from console.kube.releases import revisions


def survey(client: Client, cluster: Cluster, addon: Addon) -> Report:
    # Oldest first, so each release ends up with its last status.
    releases = {(revision.namespace, revision.release): revision.status for revision in revisions(client)}
    # The console's record alone says nothing: the release may have been uninstalled by hand since.
    ours = installation_of(addon, cluster)
    if ours and releases.get((ours.release_namespace, ours.release), "uninstalled") != "uninstalled":
        return Report([], [], _("The console looks after it on this cluster."))
    facts = Facts(
        version=client.version(),
        vendors=VENDORS,
        workloads=all_controllers(client, metadata_only=True),
        releases=frozenset(release for release, status in releases.items() if status != "uninstalled"),
    )
    return classify(addon, facts if installed_because(addon, facts) else _with_traces(client, addon, facts))


def _with_traces(client: Client, addon: Addon, facts: Facts) -> Facts:
    traces = addon.traces
    names = (item["metadata"]["name"] for item in client.list(kinds.CRD, metadata_only=True))
    crds = (client.find(kinds.CRD, "", name) for name in names if may_be_ours(traces, name))
    webhooks = [
        item | {"kind": kind.name}
        for kind in WEBHOOK_KINDS.values()
        for item in (client.list(kind) if traces.webhooks else ())
        if any(part in item["metadata"]["name"] for part in traces.webhooks)
    ]
    called = {service for item in webhooks for service in services_called(item) if service}
    config_maps = client.list(kinds.CONFIG_MAP, "kube-system", metadata_only=True)
    classes = (client.find(kinds.PRIORITY_CLASS, "", name) for name in traces.priority_classes)
    return replace(
        facts,
        definitions=[_definition(client, crd) for crd in crds if crd],
        webhooks=webhooks,
        services={name: client.find(kinds.SERVICE, *name.split("/", 1)) is not None for name in called},
        config_maps=list(config_maps) if traces.node_config_map_suffix else [],
        priority_classes=[item for item in classes if item],
        nodes=list(client.list(kinds.NODE)) if traces.node_resources or traces.node_annotations else [],
    )


def _definition(client: Client, crd: Object) -> Definition:
    unreadable = _("Its objects cannot be counted.")
    if (kind := served_kind(crd)) is None:
        return Definition(crd, unreadable=join(unreadable, _("None of its versions is served.")))
    try:
        return Definition(crd, list(client.list(kind, metadata_only=True)))
    except ApiError as error:
        # A missing permission, or a conversion webhook that went with the add-on, should not hide the rest.
        if error.status not in {403, 500}:
            raise
        return Definition(crd, unreadable=join(unreadable, explain(error)))
