"""What can be told of a feature that is on. What has only been set is never told as what has been seen."""

import re
from dataclasses import dataclass

from django.utils.translation import ngettext

from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.nodes import Node
from colocation.policy import known_settings
from colocation.policy.effective import Effective
from colocation.profiling.queries import profiling_of
from console.core.messages import gettext as _
from console.kube.objects import Object


@dataclass(frozen=True)
class Machine:
    node: Node
    policy: Effective
    topology: Object

    @property
    def has_alibabas_kernel(self) -> bool:
        facts = self.node.facts
        return bool(
            re.search(r"\.(al|an|alnx)\d", facts["kernel"]) or re.search("Alibaba Cloud Linux|Anolis", facts["system"])
        )

    @property
    def has_dsa(self) -> bool:
        """ECS's eighth generation with Intel's CPUs is Sapphire Rapids."""
        return bool(re.match(r"ecs\.[a-z]+8i", self.node.row.labels.get("node.kubernetes.io/instance-type", "")))

    def has_pod_with(self, fact: str) -> bool:
        return any(fact in pod.facts for pod in self.node.pods)

    def has_on(self, feature: str) -> bool:
        return any(
            self.policy[setting] for setting in known_settings.SETTINGS if setting.key.endswith(f"{feature}.enable")
        )


@dataclass(frozen=True)
class Reach:
    site: Installation
    machines: list[Machine]
    """Those on which the feature is on."""
    delivered: set[str]
    """The nodes that the policy has reached."""


def delivery(reach: Reach) -> str:
    counts = {"done": sum(it.node.name in reach.delivered for it in reach.machines), "all": len(reach.machines)}
    return _("Delivered to %(done)d of %(all)d nodes. The console cannot see what their kernels do with it.") % counts


def offered(reach: Reach) -> str:
    total = sum((it.node.reclaimable or Amounts() for it in reach.machines), Amounts())
    amounts = {"cores": total.cpu, "gib": total.memory / 2**30}
    return _("Seen: the nodes offer %(cores).1f cores and %(gib).1f GiB.") % amounts


def assigned_cores(reach: Reach) -> str:
    count = sum("cpuset" in pod.facts for it in reach.machines for pod in it.node.pods)
    return ngettext(
        "The scheduler has assigned cores to %(count)d pod.",
        "The scheduler has assigned cores to %(count)d pods.",
        count,
    ) % {"count": count}


def on_scheduled_pods(reach: Reach) -> str:
    count = sum(pod.facts.get("scheduler") == reach.site.scheduler for it in reach.machines for pod in it.node.pods)
    return ngettext(
        "It applies to pods that name koord-scheduler: %(count)d pod.",
        "It applies to pods that name koord-scheduler: %(count)d pods.",
        count,
    ) % {"count": count}


def moved_pods(reach: Reach) -> str:
    if reach.machines[0].policy[known_settings.DRY_RUN]:
        return _("A dry run: nothing is moved.")
    return _("Configured. What it moves is listed under Descheduling.")


def on_request(reach: Reach) -> str:
    return _("On request, for one pod or Deployment at a time.")


def eligible_nodes(reach: Reach) -> str:
    return _("These nodes are eligible. The console cannot see whether their drivers use it.")


def alignment(reach: Reach) -> str:
    return _("Asked for by pods or nodes. The console cannot see the alignment itself.")


def profiling_problem(reach: Reach) -> str:
    return profiling_of(reach.site.cluster).problem
