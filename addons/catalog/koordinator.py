"""The definition of the Koordinator add-on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from addons.catalog import koordinator_policy as policy
from addons.catalog.common import (
    IMAGES_AND_PLACEMENT,
    PROMETHEUS,
    chosen,
    gate_overrides,
    pods_that_use,
    ray_objects_that_use,
    unless_raw,
    webhook_port,
)
from addons.catalog.definition import Addon, Component, Preset, Reading, Section, Settings, Traces, Version
from addons.catalog.feature_gates import KOORDINATOR_GATES, read_gates, write_gates
from addons.catalog.settings import (
    AddonSettings,
    gates_field,
    included_field,
    namespace_field,
    replicas_field,
    resource_field_names,
    resource_fields,
    resource_paths,
)
from console.core.findings import Finding
from console.core.messages import gettext
from console.kube import kinds
from console.kube.admission import trial_pod
from console.kube.client import Client
from console.kube.objects import Object, dig, merged
from console.kube.post_render import Amendments
from console.kube.quantities import minor_version

# Each part's prefix in the settings, and its key in the chart's values.
_CENTRAL = {"manager": "manager", "scheduler": "scheduler", "descheduler": "descheduler"}
_ON_NODES = {"koordlet": "koordlet", "device_daemon": "deviceDaemon"}
_PURPOSES = {
    "manager": _("Works out what each node can lend, and rewrites pods that ask for it."),
    "scheduler": _("Places pods by real load, in gangs and within quotas. Only pods that name it use it."),
    "descheduler": _("Moves pods off hot nodes, once a strategy is switched on."),
    "koordlet": _("Measures each node and enforces the policy in its cgroups. Privileged."),
    "device_daemon": _("Labels nodes with their accelerators. Privileged, and mounts the node's whole disk."),
}
# Kubernetes' default. A pod passes two of the webhooks, and its creation is given up after 34 seconds in all.
_WEBHOOK_SECONDS = 10
_GATE_PATHS = {
    "manager_gates": "featureGates",
    "scheduler_gates": "scheduler.featureGates",
    "koordlet_gates": "koordlet.features",
}
# The chart's default list, which any list of ours replaces.
CHART_KOORDLET_GATES = dict.fromkeys(["BECPUEvict", "BEMemoryEvict", "CgroupReconcile", "Accelerators"], True)


def _on_nodes(*expressions: Object) -> Object:
    terms = [{"matchExpressions": list(expressions)}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


# The chart has no switch for a DaemonSet, so one is left out by asking for a label that no node has.
_NOWHERE = _on_nodes({"key": "raydeck.io/left-out", "operator": "Exists"})
# They tolerate every taint, and so would be sent to nodes that have no Linux cgroups to manage.
_ON_LINUX_MACHINES = _on_nodes(
    {"key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"]},
    {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]},
    {"key": "type", "operator": "NotIn", "values": ["virtual-kubelet"]},
)


def _gates(on: str, off: str) -> dict[str, bool]:
    return dict.fromkeys(on.split(), True) | dict.fromkeys(off.split(), False)


def _all_gates(manager: str = "", koordlet: str = "") -> dict[str, dict[str, bool]]:
    """The feature gates of 1.5.0, and a later version's additions, which are all off."""
    return {
        "manager_gates": _gates(
            "PodMutatingWebhook PodValidatingWebhook ElasticMutatingWebhook ElasticValidatingWebhook",
            f"ConfigMapValidatingWebhook NodeMutatingWebhook NodeValidatingWebhook MultiQuotaTree {manager}",
        ),
        "scheduler_gates": _gates("", "ResizePod MultiQuotaTree"),
        "koordlet_gates": CHART_KOORDLET_GATES
        | _gates(
            "BECPUSuppress CPUBurst RdtResctrl NodeTopologyReport GroupIdentity CPUSetAllocator BatchResource",
            f"BECPUManager SystemConfig CPICollector PSICollector BlkIOReconcile CoreSched GPUEnvInject {koordlet}",
        ),
    }


_MANAGER_1_7 = "EnableQuotaAdmission ColocationProfileController ReservationMutatingWebhook"
_KOORDLET_1_7 = "CPUEvict MemoryEvict ResctrlCollector RDMADevices"


class KoordinatorSettings(AddonSettings):
    namespace = namespace_field("koordinator-system")
    prometheus = serializers.BooleanField(
        label=_("Let Prometheus collect koordlet's metrics"), default=False, help_text=_("Creates a ServiceMonitor.")
    )
    scheduler_enabled = included_field()
    descheduler_enabled = included_field()
    koordlet_enabled = included_field()
    device_daemon_enabled = included_field(default=False)
    manager_gates = gates_field(_("The manager's feature gates"), KOORDINATOR_GATES)
    scheduler_gates = gates_field(_("The scheduler's feature gates"), KOORDINATOR_GATES)
    koordlet_gates = gates_field(_("Koordlet's feature gates"), KOORDINATOR_GATES)

    def generated_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for part in _CENTRAL:
            fields[f"{part}_replicas"] = replicas_field(2)
            fields |= resource_fields(f"{part}_", cpu=("500m", "1000m"), memory=("256Mi", "1Gi"))
        for part in _ON_NODES:
            fields |= resource_fields(f"{part}_", cpu=("0", "200m"), memory=("0", "256Mi"))
        return fields


def _values(settings: Settings, version: Version, kubernetes: str) -> Object:
    values = chosen(
        imageRepositoryHost=settings["image_mirror"],
        imagePullSecrets=[{"name": name} for name in settings["pull_secrets"]],
        featureGates=write_gates(settings["manager_gates"]),
    )
    for part, key in _CENTRAL.items():
        values[key] = chosen(nodeSelector=settings["node_selector"], tolerations=settings["tolerations"])
        values[key] |= {} if settings.get(f"{part}_enabled", True) else {"replicas": 0}
    for part, key in _ON_NODES.items():
        if f"{part}_enabled" not in version.lacks:
            placed = unless_raw(settings, f"{key}.nodeAffinity", _ON_LINUX_MACHINES)
            values |= placed if settings[f"{part}_enabled"] else {key: {"nodeAffinity": _NOWHERE}}
    koordlet = settings["koordlet_gates"] and CHART_KOORDLET_GATES | settings["koordlet_gates"]
    gates = chosen(
        koordlet=chosen(features=write_gates(koordlet)),
        scheduler=_scheduler_gates(settings["scheduler_gates"], version, minor_version(kubernetes)),
    )
    timeout = unless_raw(settings, "webhookConfiguration.timeoutSeconds", _WEBHOOK_SECONDS)
    # On the node's own network our port may be taken, and whoever chose that has seen to the chart's.
    on_host = dig(settings["values"], "manager", "hostNetwork")
    port = {} if on_host else unless_raw(settings, "manager.webhook.port", webhook_port(kubernetes))
    return reduce(merged, [gates, timeout, port], values)


def _amendments(settings: Settings) -> Amendments:
    gates = read_gates(str(dig(settings["values"], "koordlet", "features", default="")))
    return {
        "daemon_sets": {
            "koordlet": {
                # Where k3s and RKE2 keep it. Koordlet looks here last, and with no socket it cannot evict.
                "arguments": ["-containerd-endpoint=/host-run/k3s/containerd/containerd.sock"],
                # Only that gate uses it, and it cannot be made where /usr is read-only, as on GKE.
                "without_host_paths": [] if gates.get("HamiCoreVGPUMonitor") else ["/usr/local/vgpu/containers"],
            }
        }
    }


def _scheduler_gates(own: Mapping[str, bool], version: Version, kubernetes: tuple[int, int]) -> Object:
    """Adds what the scheduler needs on older clusters, under the key that the chart reads there."""
    needed = {}
    if version.number == "1.8.0" and kubernetes < (1, 34):
        # It would otherwise wait for ever on APIs that the cluster does not have.
        needed = {"DisableDynamicResourceAllocationInformer": True, "WatchListClient": False}
    key, for_age = "featureGates", []
    if kubernetes == (1, 22):
        key, for_age = "compatible122FeatureGates", ["CompatibleCSIStorageCapacity"]
    elif kubernetes < (1, 22):
        key = "compatibleBelow122FeatureGates"
        for_age = ["DisableCSIStorageCapacityInformer", "CompatiblePodDisruptionBudget"]
    return chosen(**{key: write_gates({**dict.fromkeys(for_age, True), **needed, **own})})


def _settings(values: Object, version: Version) -> Reading:
    host, secrets = values.get("imageRepositoryHost"), values.get("imagePullSecrets")
    settings = {
        **{f"{part}_enabled": dig(values, part, "replicas") != 0 for part in ("scheduler", "descheduler")},
        **{f"{part}_enabled": dig(values, key, "nodeAffinity") != _NOWHERE for part, key in _ON_NODES.items()},
        "image_mirror": None if host == "registry.cn-beijing.aliyuncs.com" else host,
        "pull_secrets": [dig(secret, "name") for secret in secrets] if isinstance(secrets, list) else None,
    }
    for name, path in _GATE_PATHS.items():
        listed = read_gates(str(dig(values, *path.split("."), default="")))
        # Any list at all has replaced the chart's own, whose gates are then off.
        dropped = dict.fromkeys(CHART_KOORDLET_GATES, False) if listed and name == "koordlet_gates" else {}
        settings[name] = gate_overrides(dropped | listed, version.gates[name])
    return Reading(settings, tuple(path for name, path in _GATE_PATHS.items() if settings[name] is not None))


def _names_scheduler(spec: Object) -> bool:
    return spec.get("schedulerName") == "koord-scheduler"


def _users(client: Client, uses: Callable[[Object], bool]) -> list[Finding]:
    consequence = gettext("They keep running, but their replacements would be refused or wait.")
    return [*pods_that_use(client, uses, consequence), *ray_objects_that_use(client, uses)]


def _dependents(client: Client) -> list[Finding]:
    return _users(
        client,
        lambda spec: (
            _names_scheduler(spec) or spec.get("priorityClassName", "").startswith(("koord-", policy.RECLAIMED_CLASS))
        ),
    )


def _guard(client: Client, before: Settings, after: Settings) -> list[Finding]:
    stranded = (
        _users(client, _names_scheduler) if before["scheduler_enabled"] and not after["scheduler_enabled"] else []
    )
    return [
        *policy.guard_koordlet(client, before, after),
        *(replace(item, field="scheduler_enabled") for item in stranded),
    ]


def _section(title: Any, part: str) -> Section:
    optional = () if part == "manager" else (f"{part}_enabled",)
    replicas = (f"{part}_replicas",) if part in _CENTRAL else ()
    return Section(title, _PURPOSES[part], (*optional, *resource_field_names(f"{part}_"), *replicas))


def _component(name: str, part: str) -> Component:
    return Component(
        name, kinds.DEPLOYMENT if part in _CENTRAL else kinds.DAEMON_SET, _PURPOSES[part], {"koord-app": name}
    )


_BEST_EFFORT_AT_PROD_PRIORITY = {
    "metadata": {"labels": {"koordinator.sh/qosClass": "BE"}},
    "spec": {"priorityClassName": "koord-prod"},
}

KOORDINATOR = Addon(
    name="koordinator",
    title="Koordinator",
    summary=_(
        "Lends capacity that services reserve and do not use to batch work. It stays off until you set a policy."
    ),
    icon="gauge",
    repository="https://koordinator-sh.github.io/charts",
    chart="koordinator",
    release_namespace="kube-system",
    versions=(
        Version(
            number="1.8.0",
            oldest_kubernetes=(1, 18),
            changes=_("Built on Kubernetes 1.35. Adds eviction by allocatable CPU and memory."),
            gates=_all_gates(_MANAGER_1_7, f"{_KOORDLET_1_7} CPUAllocatableEvict MemoryAllocatableEvict"),
        ),
        Version(
            number="1.7.0",
            oldest_kubernetes=(1, 18),
            changes=_("Adds the device daemon, job-level preemption and network topology."),
            gates=_all_gates(_MANAGER_1_7, _KOORDLET_1_7),
        ),
        Version(
            number="1.5.0",
            oldest_kubernetes=(1, 18),
            changes=_("The first version in this catalogue."),
            vendor_versions="ACK v1.5.0-ack1.12, v1.5.0-ack1.14",
            gates=_all_gates(),
            lacks=frozenset({"device_daemon_enabled", *resource_field_names("device_daemon_")}),
        ),
    ),
    components=(
        _component("koord-manager", "manager"),
        _component("koord-scheduler", "scheduler"),
        _component("koord-descheduler", "descheduler"),
        _component("koordlet", "koordlet"),
        _component("koord-device-daemon", "device_daemon"),
    ),
    former_names=frozenset({"ack-slo-manager", "ack-slo-agent"}),
    settings=KoordinatorSettings,
    sections=(
        Section(
            _("Parameters"), _("An uninstall deletes this namespace."), ("namespace", "prometheus"), always_open=True
        ),
        _section(_("Manager"), "manager"),
        _section(_("Scheduler"), "scheduler"),
        _section(_("Descheduler"), "descheduler"),
        _section("Koordlet", "koordlet"),
        _section(_("Device daemon"), "device_daemon"),
        Section(
            _("Features"),
            _("The gates that an older Kubernetes needs are added for you."),
            ("manager_gates", "scheduler_gates", "koordlet_gates"),
        ),
        IMAGES_AND_PLACEMENT,
    ),
    presets={
        "standard": Preset(
            _("Standard"), {"scheduler_enabled": True, "descheduler_enabled": True, "koordlet_enabled": True}
        ),
        "no-scheduler": Preset(
            _("No scheduler, as on ACK"),
            {"scheduler_enabled": False, "descheduler_enabled": True, "koordlet_enabled": True},
        ),
        "manager-only": Preset(
            _("Manager only, as on ACK Serverless"),
            {f"{part}_enabled": False for part in ("scheduler", "descheduler", *_ON_NODES)},
        ),
    },
    paths={
        "namespace": "installation.namespace",
        "prometheus": "koordlet.enableServiceMonitor",
        **{f"{part}_replicas": f"{key}.replicas" for part, key in _CENTRAL.items()},
        **{
            name: path
            for part, key in (_CENTRAL | _ON_NODES).items()
            for name, path in resource_paths(f"{part}_", f"{key}.resources").items()
        },
    },
    to_values=_values,
    from_values=_settings,
    amendments=_amendments,
    # The webhooks skip such a namespace, and the chart misspells it. They could block the manager's own pods for good.
    namespace_labels={"control-plane": "koordinator"},
    refused_pods={"vpod.koordinator.sh": merged(trial_pod(), _BEST_EFFORT_AT_PROD_PRIORITY)},
    requirements=(PROMETHEUS,),
    guard=_guard,
    user_data={policy.CONFIG_MAP: policy.OFF},
    self_managed=frozenset({kinds.MUTATING_WEBHOOKS.name, kinds.VALIDATING_WEBHOOKS.name}),
    dependents=_dependents,
    wind_down=policy.switch_off,
    lost_with_it=_("The colocation policy. Lending and suppression are switched off on every node first."),
    more_tabs={"migrations": _("ACK migrations")},
    traces=Traces(
        api_groups=(
            *(f"{name}.koordinator.sh" for name in ("analysis", "config", "quota", "scheduling", "slo")),
            *("scheduling.sigs.k8s.io", "topology.node.k8s.io", "autoscaling.alibabacloud.com"),
        ),
        crd_groups=("koordinator.sh",),
        vendor_crds=(
            "recommendations.autoscaling.alibabacloud.com",
            "recommendationprofiles.autoscaling.alibabacloud.com",
        ),
        shared_crds=(
            "elasticquotas.scheduling.sigs.k8s.io",
            "podgroups.scheduling.sigs.k8s.io",
            "noderesourcetopologies.topology.node.k8s.io",
        ),
        webhooks=("koordinator", "ack-slo-manager"),
        node_config_map_suffix="-numa-info",
        priority_classes=(policy.RECLAIMED_CLASS,),
        node_resources=policy.NODE_RESOURCES,
        node_annotations=("node.koordinator.sh/",),
    ),
)
