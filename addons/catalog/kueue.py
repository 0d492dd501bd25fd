"""The definition of the Kueue add-on."""

from typing import Any

import yaml
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from addons.catalog.common import IMAGES_AND_PLACEMENT, chosen, webhook_port
from addons.catalog.definition import Addon, Component, Reading, Section, Settings, Traces, Version
from addons.catalog.kueue_dependents import dependents
from addons.catalog.settings import (
    RESOURCE_SETTINGS,
    AddonSettings,
    namespace_field,
    replicas_field,
    resource_fields,
    resource_paths,
)
from console.core.documents import read_documents
from console.core.findings import Finding, Severity
from console.core.messages import gettext
from console.core.problems import Refused
from console.kube import kinds
from console.kube.objects import Object, dig, merged
from console.kube.post_render import Amendments
from console.web.forms.serializers import MappingField, NamesField

_GROUP = kinds.CLUSTER_QUEUE.group
_REGISTRY, _STAGING, _IMAGE = "registry.k8s.io", "us-central1-docker.pkg.dev/k8s-staging-images", "kueue/kueue"
_CONFIGURATION = ("managerConfig", "controllerManagerConfigYaml")
_OWN_PORT = 9443
_RAY = ["ray.io/rayjob", "ray.io/raycluster", "ray.io/rayservice"]
# Kueue looks after these through their pods, and so turns `pod` on with any of them.
_THROUGH_PODS = ["deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"]
_FRAMEWORKS = [
    *_RAY,
    "batch/job",
    "pod",
    *_THROUGH_PODS,
    "jobset.x-k8s.io/jobset",
    *(f"kubeflow.org/{name}job" for name in ("jax", "mpi", "paddle", "pytorch", "tf", "xgboost")),
    "trainer.kubeflow.org/trainjob",
    "sparkoperator.k8s.io/sparkapplication",
    "workload.codeflare.dev/appwrapper",
]
_TRIAL_FLAVOR = {
    "apiVersion": kinds.RESOURCE_FLAVOR.api_version,
    "kind": kinds.RESOURCE_FLAVOR.name,
    "metadata": {"name": "raydeck-dry-run"},
}


class KueueSettings(AddonSettings):
    namespace = namespace_field("kueue-system")
    frameworks = NamesField(
        child=serializers.ChoiceField(_FRAMEWORKS),
        label=_("Kinds that it queues"),
        default=_RAY.copy,
        allow_empty=False,
        help_text=_("Kueue's names, separated by commas, such as batch/job. While it is down, none can be created."),
    )
    configuration = MappingField(
        label=_("Configuration"),
        default=dict,
        style={"placeholder": "waitForPodsReady: {timeout: 45m}"},
        help_text=_("Fields of Kueue's own Configuration, laid over the console's. Feature gates go in featureGates."),
    )
    replicas = replicas_field(1)

    def generated_fields(self) -> dict[str, Any]:
        return resource_fields("", cpu=("100m", "2"), memory=("256Mi", "1Gi"))

    def validate_frameworks(self, names: list[str]) -> list[str]:
        """Kueue would not start with one named twice."""
        return list(dict.fromkeys(names))

    def validate_configuration(self, configuration: Object) -> Object:
        gates = configuration.get("featureGates", {})
        if not isinstance(gates, dict) or not all(isinstance(on, bool) for on in gates.values()):
            raise serializers.ValidationError(_("Under featureGates, give each gate's name with true or false."))
        integrations = configuration.get("integrations", {})
        if not isinstance(integrations, dict) or "frameworks" in integrations:
            raise serializers.ValidationError(_("The kinds that it queues have a field of their own, frameworks."))
        return configuration


def _read(text: object) -> Object | None:
    """The Configuration in the chart's value, which is YAML inside a string."""
    if not isinstance(text, str):
        return None
    try:
        documents = read_documents(text)
    except Refused:
        return None
    return documents[0].data if documents and isinstance(documents[0].data, dict) else None


def _configuration(settings: Settings, port: int = _OWN_PORT) -> Object:
    """The Configuration that Kueue will run with. A raw value replaces ours whole."""
    own = {
        "apiVersion": f"config.{kinds.CLUSTER_QUEUE.api_version}",
        "kind": "Configuration",
        "webhook": {"port": port},
        "controller": {"groupKindConcurrency": {f"Workload.{_GROUP}": 5}},
        "integrations": {"frameworks": settings["frameworks"]},
    }
    given = {key: value for key, value in settings["configuration"].items() if key != "featureGates"}
    return _read(dig(settings["values"], *_CONFIGURATION)) or merged(own, given)


def _gates(settings: Settings, version: Version) -> dict[str, bool]:
    gates = {"ElasticJobsViaWorkloadSlices": True, "VisibilityOnDemand": False}
    if version.number != "0.17.8":
        # It would queue a job again after half an hour of pulling an image, and delete the pods that tell why.
        gates["DisableWaitForPodsReady"] = "waitForPodsReady" not in _configuration(settings)
    return gates | dict(settings["configuration"].get("featureGates", {}))


def _values(settings: Settings, version: Version, kubernetes: str) -> Object:
    # On the node's own network the kubelet has our port.
    on_host = dig(settings["values"], "controllerManager", "hostNetwork")
    configuration = _configuration(settings, _OWN_PORT if on_host else webhook_port(kubernetes))
    # Kueue refuses gates that come both in its Configuration and on its command line.
    gates = {} if "featureGates" in configuration else _gates(settings, version)
    # With no tag, the chart takes its own version's.
    image = {"repository": f"{settings['image_mirror'] or _REGISTRY}/{_IMAGE}", "tag": "", "pullPolicy": "IfNotPresent"}
    target = dig(configuration, "webhook", "port", default=_OWN_PORT)
    return {
        "controllerManager": chosen(
            manager={"image": image},
            featureGates=[{"name": name, "enabled": on} for name, on in gates.items()],
            imagePullSecrets=[{"name": name} for name in settings["pull_secrets"]],
            nodeSelector=settings["node_selector"],
            tolerations=settings["tolerations"],
        ),
        "managerConfig": {"controllerManagerConfigYaml": yaml.safe_dump(configuration)},
        "webhookService": {"ports": [{"port": 443, "protocol": "TCP", "targetPort": target}]},
    }


def _frameworks(settings: Settings) -> list[str]:
    """The kinds that Kueue will queue. A raw Configuration that names none gets Kueue's own default."""
    named = dig(_configuration(settings), "integrations", "frameworks")
    return list(map(str, named)) if named and isinstance(named, list) else ["batch/job"]


def _amendments(settings: Settings) -> Amendments:
    """The chart has a webhook for every kind, queued or not. An APIService that is down stops namespaces' deletion."""
    frameworks = _frameworks(settings)
    implied = ["pod"] if set(frameworks) & set(_THROUGH_PODS) else []
    resources = [f"{name.rpartition('/')[2]}s" for name in [*frameworks, *implied]]
    is_visible = dig(settings["configuration"], "featureGates", "VisibilityOnDemand")
    return {"webhooks_only_for": [_GROUP, *resources], "without_kinds": [] if is_visible else [kinds.API_SERVICE.name]}


def _settings(values: Object, version: Version) -> Reading:
    """An adopted Kueue goes on queueing what it did, with its own Configuration and its visibility API."""
    manager = values.get("controllerManager") or {}
    repository = str(dig(manager, "manager", "image", "repository"))
    mirror = repository.removesuffix(f"/{_IMAGE}")
    settings = {
        "image_mirror": None if mirror in {_REGISTRY, _STAGING, repository} else mirror,
        "pull_secrets": [dig(secret, "name") for secret in manager.get("imagePullSecrets") or []],
        "node_selector": manager.get("nodeSelector"),
        "tolerations": manager.get("tolerations"),
    }
    configuration = _read(dig(values, *_CONFIGURATION)) or {}
    frameworks = (configuration.get("integrations") or {}).pop("frameworks", None) or ["batch/job"]
    listed = {dig(gate, "name"): dig(gate, "enabled") for gate in manager.get("featureGates") or []}
    gates = {"VisibilityOnDemand": True, **(configuration.get("featureGates") or {}), **listed}
    settings |= {"frameworks": frameworks, "configuration": configuration | {"featureGates": gates}}
    fits = KueueSettings(data={name: settings[name] for name in ("frameworks", "configuration")}).is_valid()
    return Reading(settings, (".".join(_CONFIGURATION), "controllerManager.featureGates") if fits else ())


def _advise(settings: Settings, pods: int) -> list[Finding]:
    frameworks, findings = _frameworks(settings), []
    if others := [name for name in frameworks if name not in _RAY]:
        message = gettext("While Kueue is down, nobody can create these outside kube-system: %(kinds)s.")
        findings.append(_warning("queues-other-kinds", message % {"kinds": ", ".join(others)}))
    if lacking := [name for name in _RAY if name not in frameworks]:
        message = gettext("These would start without waiting for their namespace's quota: %(kinds)s.")
        findings.append(_warning("ray-not-queued", message % {"kinds": ", ".join(lacking)}))
    return findings


def _warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity=Severity.WARNING, field="frameworks", message=message)


KUEUE = Addon(
    name="kueue",
    title="Kueue",
    summary=_("Queues for teams that share a cluster. A job waits whole, in its turn, until its quota has room."),
    icon="list-ordered",
    repository=f"oci://{_REGISTRY}/kueue/charts",
    chart="kueue",
    versions=(
        Version(
            number="0.19.2",
            oldest_kubernetes=(1, 29),
            changes=_("Elastic jobs, which Ray's autoscaler needs in a queue, are no longer experimental."),
        ),
        Version(number="0.17.8", oldest_kubernetes=(1, 29), changes=_("The first version in this catalogue.")),
    ),
    components=(
        Component(
            "kueue-controller-manager",
            kinds.DEPLOYMENT,
            _("Holds jobs back until their quota has room, and checks Ray's objects and its own."),
            {"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"},
        ),
    ),
    settings=KueueSettings,
    sections=(
        Section(
            _("Parameters"), _("Where it runs, and what it looks after."), ("namespace", "frameworks"), always_open=True
        ),
        Section(
            _("Specifications"), _("CPU, memory and replicas of its controller."), (*RESOURCE_SETTINGS, "replicas")
        ),
        Section(_("Configuration"), _("Kueue's own options and feature gates."), ("configuration",)),
        IMAGES_AND_PLACEMENT,
    ),
    paths=resource_paths("", "controllerManager.manager.resources") | {"replicas": "controllerManager.replicas"},
    to_values=_values,
    from_values=_settings,
    amendments=_amendments,
    trial_objects=(_TRIAL_FLAVOR,),
    advise=_advise,
    dependents=dependents,
    lost_with_it=_(
        "Every queue and priority. The console's own quotas become ResourceQuotas, and no Ray object is deleted."
    ),
    traces=Traces(
        api_groups=(_GROUP,),
        crd_groups=(_GROUP,),
        finalizers=(f"{_GROUP}/",),
        webhooks=("kueue-mutating-webhook", "kueue-validating-webhook"),
    ),
)
