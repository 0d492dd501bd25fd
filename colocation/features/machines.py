"""A node as the features see it: with its policy and its topology."""

import re
from dataclasses import dataclass

from colocation.nodes import Node
from colocation.policy import table
from colocation.policy.effective import Effective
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
        return any(self.policy[setting] for setting in table.SETTINGS if setting.key.endswith(f"{feature}.enable"))
