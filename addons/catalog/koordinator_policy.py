"""Switches colocation and CPU suppression off before koordlet goes, so that no pod stays throttled."""

import json
from datetime import datetime, timedelta

from django.utils import timezone

from addons.catalog.definition import Settings, WindDownMemo
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import dig, rollout
from console.kube.quantities import parse_quantity
from console.operations.run import Empty, Run

CONFIG_MAP = "slo-controller-config"
RECLAIMED_CLASS = "raydeck-reclaimed"
OFF = {
    "colocation-config": json.dumps({"enable": False}),
    "resource-threshold-config": json.dumps({"clusterStrategy": {"enable": False}}),
}
NODE_RESOURCES = tuple(f"kubernetes.io/{tier}-{name}" for tier in ("batch", "mid") for name in ("cpu", "memory"))
NODE_SLO = kinds.Kind("slo.koordinator.sh/v1alpha1", "NodeSLO", "nodeslos", namespaced=False)

_LIMIT = timedelta(minutes=3)
# No object shows a cgroup's quota. Koordlet looks at its NodeSLO every second, so this is several of its rounds.
_KOORDLET_SETTLES = timedelta(seconds=6)


def guard_koordlet(client: Client, before: Settings, after: Settings) -> list[Finding]:
    if not _can_suppress(before) or _can_suppress(after) or not (nodes := _suppressing(client)):
        return []
    return [
        Finding(
            code="suppression-on",
            field="koordlet_gates" if after["koordlet_enabled"] else "koordlet_enabled",
            message=_(
                "CPU suppression is on. Without koordlet and its gate BECPUSuppress, "
                "best-effort pods would stay throttled for good."
            ),
            fix=_("First switch suppression and eviction off in the colocation policy."),
            evidence=", ".join(nodes[:20]),
        )
    ]


def _can_suppress(settings: Settings) -> bool:
    return bool(settings["koordlet_enabled"] and settings["koordlet_gates"].get("BECPUSuppress", True))


def switch_off(run: Run[Empty, WindDownMemo], namespace: str) -> None:
    """Once koordlet is gone, nothing would ever lift the limits that it has put on best-effort pods."""
    if (config := run.client.find(kinds.CONFIG_MAP, namespace, CONFIG_MAP)) and config.get("data") != OFF:
        data = dict.fromkeys(config.get("data") or {}) | OFF
        run.client.patch(kinds.CONFIG_MAP, namespace, CONFIG_MAP, {"data": data})
        run.log(_("Switched colocation and suppression off."))
    manager = run.client.find(kinds.DEPLOYMENT, namespace, "koord-manager")
    delivers = bool(config and manager and rollout(manager).ready)
    suppressing = _suppressing(run.client)
    if not delivers:
        # A broken manager must not make Koordinator impossible to remove. The nodes are cleaned afterwards anyway.
        for name in suppressing:
            run.client.patch(NODE_SLO, "", name, {"spec": {"resourceUsedThresholdWithBE": {"enable": False}}})
    elif waiting := sorted({*suppressing, *_lending(run)}):
        message = _("Waiting until colocation and suppression are off on: %(nodes)s.")
        run.wait(message % {"nodes": ", ".join(waiting[:5])}, limit=_LIMIT)
    if "off_since" not in run.memo:
        run.remember({"off_since": timezone.now().isoformat()})
    koordlet = run.client.find(kinds.DAEMON_SET, namespace, "koordlet")
    settling = timezone.now() - datetime.fromisoformat(run.memo["off_since"]) < _KOORDLET_SETTLES
    if settling and koordlet and rollout(koordlet).ready:
        run.wait(_("They are off on every node. Giving koordlet a moment to lift its limits."), limit=2 * _LIMIT)


def _suppressing(client: Client) -> list[str]:
    slos = client.list(NODE_SLO)
    return [slo["metadata"]["name"] for slo in slos if dig(slo, "spec", "resourceUsedThresholdWithBE", "enable")]


def _lending(run: Run) -> list[str]:
    return [
        node["metadata"]["name"]
        for node in run.client.list(kinds.NODE)
        if any(parse_quantity(dig(node, "status", "capacity", name, default=0)) for name in NODE_RESOURCES)
    ]
