"""The definition of the KubeRay add-on."""

import math
from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from addons.catalog.common import IMAGES_AND_PLACEMENT, PROMETHEUS, chosen, gate_overrides
from addons.catalog.definition import Addon, Component, Reading, Requirement, Section, Settings, Traces, Version
from addons.catalog.feature_gates import KUBERAY_GATES
from addons.catalog.settings import (
    RESOURCE_SETTINGS,
    AddonSettings,
    gates_field,
    namespace_field,
    resource_fields,
    resource_paths,
)
from console.core.findings import Finding, Severity
from console.core.messages import gettext
from console.kube import kinds
from console.kube.objects import Object, dig
from console.kube.quantities import parse_quantity
from console.web.forms.serializers import LabelField, NamesField

_GATES_1_5 = {
    "RayClusterStatusConditions": True,
    "RayJobDeletionPolicy": False,
    "RayMultiHostIndexing": False,
    "RayServiceIncrementalUpgrade": False,
}
_GATES_1_7 = dict.fromkeys(_GATES_1_5, True) | dict.fromkeys(
    [
        "RayCronJob",
        "RayClusterMTLS",
        "RayClusterNetworkPolicy",
        "RayClusterHistoryServer",
        "SidecarSubmitterRestart",
        "GCSFaultToleranceEmbeddedStorage",
        "KubernetesWAS",
    ],
    False,
)


class KubeRaySettings(AddonSettings):
    namespace = namespace_field("default")
    batch_scheduler = serializers.ChoiceField(
        [("none", _("None")), ("volcano", "Volcano")],
        label=_("Batch scheduler"),
        default="none",
        help_text=_("With Volcano, all pods of a Ray cluster start together or not at all."),
    )
    service_port = serializers.IntegerField(
        label=_("Service port"),
        default=8080,
        min_value=1,
        max_value=65535,
        help_text=_("The port of the operator's Service, which serves its metrics."),
    )
    watched_namespaces = NamesField(
        child=LabelField(),
        label=_("Watched namespaces"),
        default=list,
        help_text=_("Separated by commas; empty means all. Ray objects elsewhere are accepted and never start."),
    )
    metrics = serializers.BooleanField(
        label=_("Metrics of Ray objects"), default=True, help_text=_("The kuberay_* series on the Service's port.")
    )
    prometheus = serializers.BooleanField(
        label=_("Let Prometheus collect them"), default=False, help_text=_("Creates a ServiceMonitor.")
    )
    feature_gates = gates_field(_("Feature gates"), KUBERAY_GATES)

    def generated_fields(self) -> dict[str, Any]:
        return resource_fields("", cpu=("100m", "500m"), memory=("100Mi", "500Mi"))

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["batch_scheduler"] != "none" and attrs["feature_gates"].get("KubernetesWAS"):
            message = _("The operator would not start with both this and the feature gate KubernetesWAS.")
            raise serializers.ValidationError({"batch_scheduler": message})
        return super().validate(attrs)


def _values(settings: Settings, version: Version, kubernetes: str) -> Object:
    volcano, mirror = settings["batch_scheduler"] == "volcano", settings["image_mirror"]
    gates = {**version.gates["feature_gates"], **settings["feature_gates"]}
    # The operator exits on any name but a scheduler's. Chart 1.2.2 renders Volcano's RBAC only for the older key.
    scheduler = {"enabled": volcano} if version.number == "1.2.2" else {"name": "volcano" if volcano else ""}
    return {"batchScheduler": scheduler} | chosen(
        # The list replaces the chart's, so it is sent whole or not at all.
        featureGates=settings["feature_gates"] and [{"name": name, "enabled": on} for name, on in gates.items()],
        watchNamespace=settings["watched_namespaces"],
        image=mirror and {"repository": f"{mirror}/kuberay/operator"},
        imagePullSecrets=[{"name": name} for name in settings["pull_secrets"]],
        nodeSelector=settings["node_selector"],
        tolerations=settings["tolerations"],
    )


def _settings(values: Object, version: Version) -> Reading:
    scheduler = values.get("batchScheduler") or {}
    listed = {dig(gate, "name"): dig(gate, "enabled") for gate in values.get("featureGates") or []}
    gates = gate_overrides(listed, version.gates["feature_gates"])
    mirror = str(dig(values, "image", "repository")).removesuffix("/kuberay/operator")
    settings = {
        "batch_scheduler": "volcano" if scheduler.get("enabled") or scheduler.get("name") == "volcano" else "none",
        "watched_namespaces": values.get("watchNamespace"),
        "pull_secrets": [dig(secret, "name") for secret in values.get("imagePullSecrets") or []],
        "node_selector": values.get("nodeSelector"),
        "tolerations": values.get("tolerations"),
        "feature_gates": gates,
        "image_mirror": mirror if mirror not in {"quay.io", dig(values, "image", "repository")} else None,
    }
    return Reading(settings, restated=() if gates is None else ("featureGates",))


def _advise(settings: Settings, pods: int) -> list[Finding]:
    """Upstream's rule of thumb is 500 MB for 500 pods. Up to 1.6 it caches every pod, Ray's or not."""
    mebibytes = max(500, math.ceil(pods / 100) * 100)
    enough = not settings["memory_limit"] or parse_quantity(settings["memory_limit"]) >= mebibytes * 2**20
    message = gettext("Suggested: %(memory)dMi, going by the number of pods on this cluster (%(pods)d).")
    return [
        Finding(
            code="memory-suggestion",
            severity=Severity.INFO if enough else Severity.WARNING,
            field="memory_limit",
            message=message % {"pods": pods, "memory": mebibytes},
        )
    ]


KUBERAY = Addon(
    name="kuberay",
    title="KubeRay",
    summary=_("The operator that runs Ray on Kubernetes. Ray clusters, jobs and services all need it."),
    icon="network",
    repository="https://ray-project.github.io/kuberay-helm",
    chart="kuberay-operator",
    versions=(
        Version(
            number="1.7.0",
            oldest_kubernetes=(1, 29),
            changes=_("Adds RayCronJob, and gates for mutual TLS and network policies. Caches only Ray's own pods."),
            gates={"feature_gates": _GATES_1_7},
        ),
        Version(
            number="1.5.1",
            oldest_kubernetes=(1, 29),
            changes=_("Checks specs and reports what is wrong. Adds metrics, token authentication and sidecar jobs."),
            vendor_versions="CCE 1.5.2, 1.5.3",
            gates={"feature_gates": _GATES_1_5},
        ),
        Version(
            number="1.2.2",
            oldest_kubernetes=(1, 27),
            changes=_("For older clusters. It has no metrics of Ray objects, and reports few mistakes."),
            vendor_versions="CCE 1.2.2, 1.2.3, 1.2.4, 1.2.5, 1.2.7",
            gates={"feature_gates": {"RayClusterStatusConditions": False}},
            lacks=frozenset({"metrics", "prometheus"}),
        ),
    ),
    components=(
        Component(
            "kuberay-operator",
            kinds.DEPLOYMENT,
            _("Creates and looks after the pods of Ray clusters, jobs and services."),
            {"app.kubernetes.io/component": "kuberay-operator"},
        ),
    ),
    settings=KubeRaySettings,
    sections=(
        Section(
            _("Specifications"),
            _("CPU and memory quotas of the operator. Ray's pods have their own."),
            RESOURCE_SETTINGS,
            always_open=True,
        ),
        Section(
            _("Parameters"),
            _("Where it runs, and what schedules Ray's pods."),
            ("namespace", "batch_scheduler", "service_port"),
            always_open=True,
        ),
        Section(
            _("Watched namespaces"), _("It looks after all of them, unless you name some."), ("watched_namespaces",)
        ),
        Section(
            _("Monitoring and features"),
            _("Metrics, Prometheus and feature gates."),
            ("metrics", "prometheus", "feature_gates"),
        ),
        IMAGES_AND_PLACEMENT,
    ),
    # All requests and limits have defaults: Helm would merge a lone request with the chart's own lower limit.
    paths=resource_paths("", "resources")
    | {"service_port": "service.port", "metrics": "metrics.enabled", "prometheus": "metrics.serviceMonitor.enabled"},
    to_values=_values,
    from_values=_settings,
    namespace_lists=("watched_namespaces",),
    requirements=(
        Requirement(
            "batch_scheduler",
            "volcano",
            "podgroups.scheduling.volcano.sh",
            _("Volcano is not installed on this cluster, and the operator would not start without it."),
            addon="volcano",
        ),
        PROMETHEUS,
    ),
    advise=_advise,
    workload_kinds=(
        kinds.RAY_CRON_JOB,
        kinds.RAY_JOB,
        kinds.RAY_SERVICE,
        kinds.RAY_CLUSTER,
    ),
    traces=Traces(api_groups=("ray.io",), crd_groups=("ray.io",), finalizers=("ray.io/",)),
)
