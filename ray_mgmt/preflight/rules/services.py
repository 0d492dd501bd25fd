"""A RayService's own settings."""

import re
from collections.abc import Iterator

from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core.manifest_field import as_warning
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.rules.schema import not_a_choice

_INCREMENTAL = "NewClusterWithIncrementalUpgrade"
_DURATION = re.compile(r"\+?(\d+|((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+)")


def _settings(ray: RayManifest) -> Iterator[Finding]:
    if not ray.service:
        return
    if name := ray.head.at("headService", "metadata", "name"):
        message = _("A service's clusters come and go, so their head Service cannot have a fixed name.")
        yield ray.refused((1, 3), name.error("head-service-name", message, _("Remove it."), name.remove()))
    if (delay := ray.service["rayClusterDeletionDelaySeconds"]).number < 0:
        yield ray.refused((1, 5), delay.error("upgrade-strategy", _("This is negative."), _("Use 0 or more.")))
    timeout = ray.annotations["ray.io/initializing-timeout"]
    if timeout.text and not (_DURATION.fullmatch(timeout.text) and re.search("[1-9]", timeout.text)):
        message, fix = _("This is not a length of time above zero."), _("Write it as in 30m, 1h or 600.")
        yield ray.refused((1, 5), timeout.error("deadline", message, fix))


def _upgrades(ray: RayManifest) -> Iterator[Finding]:
    kind, options = (ray.service["upgradeStrategy"][key] for key in ("type", "clusterUpgradeOptions"))
    choices = ["NewCluster", "None", *([_INCREMENTAL] if ray.kuberay.since(1, 5) else [])]
    if kind.text and kind.text not in choices and ray.kuberay.since(1, 3):
        yield not_a_choice("upgrade-strategy", kind, choices)
    if kind.text != _INCREMENTAL or _INCREMENTAL not in choices:
        return
    # With the gate off the operator does not refuse it, but never upgrades step by step.
    yield from map(as_warning, ray.gated(kind, "RayServiceIncrementalUpgrade"))
    if not ray.kuberay.gate("RayServiceIncrementalUpgrade") and ray.kuberay.gates is not None:
        return
    switch, step, surge = (
        ray.cluster["enableInTreeAutoscaling"],
        options["stepSizePercent"],
        options["maxSurgePercent"],
    )
    code, message = "upgrade-strategy", _("An incremental upgrade needs this.")
    if not ray.autoscaling:
        yield ray.refused((1, 5), switch.error(code, message, _("Set it to true."), switch.set(True)))
    if not options.given or options["gatewayClassName"].value == "":
        yield ray.refused((1, 5), options["gatewayClassName"].error(code, message, _("Add it.")))
    for share in (share for share in (step, surge) if not 0 <= share.number <= 100):
        yield ray.refused((1, 5), share.error(code, _("This is not a percentage."), _("Use 0 to 100.")))
    if (interval := options["intervalSeconds"]).is_number and interval.number <= 0:
        yield ray.refused((1, 5), interval.error(code, _("This is not above zero."), _("Use 1 or more.")))
    if surge.is_number and step.number > surge.number:
        yield ray.refused((1, 7), step.error(code, _("This is above maxSurgePercent."), _("Lower it.")))


RULES = (_settings, _upgrades)
