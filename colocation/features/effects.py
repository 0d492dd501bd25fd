"""The sentence shown for each feature that is on. It tells what was only configured from what was observed."""

import re
from dataclasses import dataclass

from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.nodes import Node
from colocation.core.summaries import PodColocation, TopologySummary
from colocation.policy import known_settings
from colocation.policy.effective import Effective
from colocation.profiling.queries import profiling_of
from console.core.messages import gettext as _
from console.core.messages import ngettext


@dataclass(frozen=True)
class NodeState:
    node: Node
    policy: Effective
    topology: TopologySummary

    @property
    def has_alibabas_kernel(self) -> bool:
        node = self.node.colocation
        return bool(re.search(r"\.(al|an|alnx)\d", node.kernel) or re.search("Alibaba Cloud Linux|Anolis", node.system))

    @property
    def has_dsa(self) -> bool:
        """ECS's eighth generation with Intel's CPUs is Sapphire Rapids."""
        return bool(re.match(r"ecs\.[a-z]+8i", self.node.row.labels.get("node.kubernetes.io/instance-type", "")))

    @property
    def pods(self) -> list[PodColocation]:
        return [pod.colocation for pod in self.node.pods]

    def has_on(self, feature: str) -> bool:
        return any(
            self.policy[setting] for setting in known_settings.SETTINGS if setting.key.endswith(f"{feature}.enable")
        )


@dataclass(frozen=True)
class Coverage:
    koordinator: Installation
    nodes: list[NodeState]
    """Those on which the feature is on."""
    delivered: set[str]
    """The nodes that the policy has reached."""


def delivery(coverage: Coverage) -> str:
    counts = {"done": sum(it.node.name in coverage.delivered for it in coverage.nodes), "all": len(coverage.nodes)}
    return _("Delivered to %(done)d of %(all)d nodes. The console cannot see what their kernels do with it.") % counts


def offered(coverage: Coverage) -> str:
    total = sum((it.node.reclaimable or Amounts() for it in coverage.nodes), Amounts())
    amounts = {"cores": total.cpu, "gib": total.memory / 2**30}
    return _("Seen: the nodes offer %(cores).1f cores and %(gib).1f GiB.") % amounts


def assigned_cores(coverage: Coverage) -> str:
    count = sum(bool(pod.cpuset) for it in coverage.nodes for pod in it.pods)
    return ngettext(
        "The scheduler has assigned cores to %(count)d pod.",
        "The scheduler has assigned cores to %(count)d pods.",
        count,
    ) % {"count": count}


def on_scheduled_pods(coverage: Coverage) -> str:
    scheduler = coverage.koordinator.scheduler
    count = sum(pod.scheduler == scheduler for it in coverage.nodes for pod in it.pods) if scheduler else 0
    return ngettext(
        "It applies to pods that name koord-scheduler: %(count)d pod.",
        "It applies to pods that name koord-scheduler: %(count)d pods.",
        count,
    ) % {"count": count}


def moved_pods(coverage: Coverage) -> str:
    if coverage.nodes[0].policy[known_settings.DRY_RUN]:
        return _("A dry run: nothing is moved.")
    return _("Configured. What it moves is listed under Descheduling.")


def on_request(coverage: Coverage) -> str:
    return _("On request, for one pod or Deployment at a time.")


def eligible_nodes(coverage: Coverage) -> str:
    return _("These nodes are eligible. The console cannot see whether their drivers use it.")


def alignment(coverage: Coverage) -> str:
    return _("Asked for by pods or nodes. The console cannot see the alignment itself.")


def profiling_problem(coverage: Coverage) -> str:
    return profiling_of(coverage.koordinator.cluster).problem
