"""One deployment in Serve's config: its options, and what its replicas ask of the cluster."""

import math
import re
from collections.abc import Iterator, Sequence

from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core import gpus
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.rules.offers import Resources, amount_in, asked_type
from ray_mgmt.preflight.rules.ray_resources import Demand, numbers_in, sum_of
from ray_mgmt.preflight.rules.runtime_env import check_runtime_env, ignored_keys

_CODE = "serve-config"
DEPLOYMENT_KEYS = {
    "name", "num_replicas", "max_ongoing_requests", "max_queued_requests", "user_config", "autoscaling_config",
    "graceful_shutdown_wait_loop_s", "graceful_shutdown_timeout_s", "health_check_period_s", "health_check_timeout_s",
    "ray_actor_options", "placement_group_bundles", "placement_group_strategy", "max_replicas_per_node",
    "logging_config", "request_router_config", "placement_group_bundle_label_selector",
}  # fmt: skip
SCALING_KEYS = {
    "min_replicas", "initial_replicas", "max_replicas", "target_ongoing_requests", "metrics_interval_s",
    "look_back_period_s", "smoothing_factor", "upscale_smoothing_factor", "downscale_smoothing_factor",
    "upscaling_factor", "downscaling_factor", "upscale_delay_s", "downscale_delay_s", "downscale_to_zero_delay_s",
    "aggregation_function", "policy",
}  # fmt: skip
_RENAMED = {
    "max_concurrent_queries": "max_ongoing_requests",
    "target_num_ongoing_requests_per_replica": "target_ongoing_requests",
}
ACTOR_AMOUNTS = {"num_cpus": "CPU", "num_gpus": "GPU", "memory": "memory"}
STRATEGIES = ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")
MOST_BUNDLES = 64
_AUTO_MOST_REPLICAS = 100


def check_deployment(ray: RayManifest, deployment: ManifestField) -> Iterator[Finding]:
    yield from ignored_keys(_CODE, deployment, DEPLOYMENT_KEYS, explained=SCALING_KEYS)
    replicas, scaling, options = (
        deployment[key] for key in ("num_replicas", "autoscaling_config", "ray_actor_options")
    )
    yield from ignored_keys(_CODE, options, {*ACTOR_AMOUNTS, "resources", "runtime_env", "accelerator_type"})
    if replicas.is_number and scaling.given:
        message = _("A fixed num_replicas does not go with autoscaling_config.")
        yield replicas.error(_CODE, message, _("Keep one of them."), replicas.remove())
    elif replicas.given and replicas.text != "auto" and (replicas.quantity or 0) < 1:
        yield replicas.error(_CODE, _("This must be a number above zero, or auto."), _("Correct it."))
    yield from _scaling(deployment)
    for key in ACTOR_AMOUNTS:
        if deployment[key].given:
            patch = deployment[key].remove() + options[key].set(deployment[key].value) if not options[key].given else []
            yield deployment[key].warning(
                _CODE, _("Ray ignores this here."), _("Put it under ray_actor_options."), patch
            )
        if (amount := options[key]).text and not re.fullmatch(r"[\d._]+([eE]\+?\d+)?", amount.text):
            patch = amount.set(float(amount.quantity)) if amount.quantity else []
            yield amount.error(_CODE, _("This must be a number."), _("Write it without a unit."), patch)
    if (share := options["num_gpus"]).number > 1 and amount_in(share) % 1:
        message = _("Ray gives out a fraction of one GPU, or whole GPUs, and refuses this.")
        yield share.error(_CODE, message, _("Round it up or down."))
    yield from _retired(ray, deployment)
    yield from check_runtime_env(ray, options["runtime_env"])


def _scaling(deployment: ManifestField) -> Iterator[Finding]:
    scaling = deployment["autoscaling_config"]
    least, initial, most = (scaling[f"{key}_replicas"] for key in ("min", "initial", "max"))
    for lower, upper in ((least, most), (least, initial), (initial, most)):
        if upper.is_number and lower.number > upper.number:
            message, fix = _("%(lower)s is above %(upper)s."), _("Lower the one, or raise the other.")
            yield lower.error(_CODE, message, fix, lower=lower.key, upper=upper.key)
    highest = max(least, initial, key=lambda count: count.number)
    default_most = _AUTO_MOST_REPLICAS if deployment["num_replicas"].text == "auto" else 1
    if highest.number > default_most and not most.given:
        message = _("max_replicas is %(most)d unless it is given, which is below %(key)s.")
        patch = most.set(highest.value)
        yield most.warning(_CODE, message, _("Add max_replicas."), patch, most=default_most, key=highest.key)
    if initial.is_number and initial.number == 0 and not least.given:
        message = _("min_replicas is 1 unless it is given, which is above initial_replicas.")
        yield least.warning(_CODE, message, _("Add min_replicas."), least.set(0))
    message = _("Ray ignores this here.")
    for entry in (entry for entry in scaling.entries() if entry.key in DEPLOYMENT_KEYS):
        yield entry.warning(_CODE, message, _("Move it up a level."), entry.move(deployment[entry.key]))
    for entry in (entry for entry in deployment.entries() if entry.key in SCALING_KEYS):
        yield entry.warning(_CODE, message, _("Put it under autoscaling_config."), entry.move(scaling[entry.key]))
    yield from ignored_keys(_CODE, scaling, SCALING_KEYS, explained={*DEPLOYMENT_KEYS, *_RENAMED})


def _retired(ray: RayManifest, deployment: ManifestField) -> Iterator[Finding]:
    if ray.ray_version < (2, 52):
        return
    message = _("Ray no longer has this key here, and ignores it.")
    for holder in (deployment, deployment["autoscaling_config"]):
        for entry in (entry for entry in holder.entries() if entry.key in _RENAMED):
            name = _RENAMED[entry.key]
            yield entry.warning(_CODE, message, _("It is now %(name)s."), entry.move(holder[name]), name=name)
    if prefix := deployment["route_prefix"]:
        yield prefix.warning(_CODE, message, _("Give the application its route_prefix instead."))


def actor_resources(deployment: ManifestField) -> dict[str, float]:
    """Only what the config says: the code may set its own amounts."""
    options = deployment["ray_actor_options"]
    asked = {name: amount_in(options[key]) for key, name in ACTOR_AMOUNTS.items() if options[key].is_number}
    if wanted := options["accelerator_type"].text:
        asked[f"{gpus.TYPE_RESOURCE}{wanted}"] = 0.001
    # A selector may also be an expression, or have others to fall back on.
    wanted = options.at("label_selector", gpus.TYPE_LABEL).text
    if re.fullmatch(r"[\w.-]+", wanted) and not options["fallback_strategy"]:
        asked[f"{gpus.TYPE_LABEL}={wanted}"] = 0.001
    return asked | numbers_in(options["resources"])


def demand_of(
    field: ManifestField, deployment: ManifestField, bundles: Sequence[tuple[Resources, float]], strategy: str
) -> Demand:
    """For as many replicas as the deployment has, each with these bundles."""
    replicas, scaling = deployment["num_replicas"], deployment["autoscaling_config"]
    least = amount_in(scaling["min_replicas"]) if scaling["min_replicas"].is_number else amount_in(replicas) or 1
    # Serve starts with this many, and waits for all of them.
    least = max(least, amount_in(scaling["initial_replicas"]))
    most = amount_in(scaling["max_replicas"]) or (_AUTO_MOST_REPLICAS if replicas.text == "auto" else least)
    if strategy == "STRICT_PACK":
        bundles = [(sum_of(bundles), 1)]
    per_pod = amount_in(deployment["max_replicas_per_node"]) if sum(count for _bundle, count in bundles) == 1 else 0
    # Each replica keeps its own bundles apart, and may share pods with the others.
    if strategy == "STRICT_SPREAD":
        per_pod = max(least, 1)
    return Demand(field, bundles, least, max(most, least, 1), per_pod or math.inf)


def deployment_demand(deployment: ManifestField) -> Demand:
    if bundles := list(deployment["placement_group_bundles"])[:MOST_BUNDLES]:
        counted = [(numbers_in(bundle), 1) for bundle in bundles]
        strategy = deployment["placement_group_strategy"].text
        return demand_of(deployment["placement_group_bundles"], deployment, counted, strategy)
    return demand_of(deployment["ray_actor_options"], deployment, [(actor_resources(deployment), 1)], "")


def check_first_bundle(deployment: ManifestField) -> Iterator[Finding]:
    first = deployment.at("placement_group_bundles", 0)
    asked = {name: amount for name, amount in actor_resources(deployment).items() if not asked_type(name)}
    if first and (short := [name for name, amount in asked.items() if amount > amount_in(first[name])]):
        message = _("The replica's actor runs in the first bundle, which has less %(name)s than ray_actor_options.")
        yield first.error(_CODE, message, _("Give the bundle at least as much."), name=short[0])
