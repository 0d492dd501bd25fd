from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from django.utils import timezone

from colocation.core import kinds
from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.nodes import node_rows, nodes_of
from colocation.core.summaries import KEY
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import of_cluster
from colocation.usage.balances import NodeBalance, balance_of, is_hot
from colocation.usage.history import TIERS, Tier
from console.core.messages import gettext as _
from console.core.problems import Missing, refusal
from console.mirror.queries import rows


@dataclass(frozen=True)
class Balances(Sequence[NodeBalance]):
    """Every node's, the hot ones first. Only the slice that a page asks for is worked out."""

    koordinator: Installation
    names: list[str]

    @classmethod
    def of(cls, koordinator: Installation) -> "Balances":
        policy = of_cluster(PolicyConfigMaps.mirrored(koordinator).policy)
        used = dict(rows(koordinator.cluster, kinds.NODE_METRIC.name).values_list("name", "summary__used"))
        capacities = dict(node_rows(koordinator.cluster).values_list("name", f"summary__{KEY}__capacity"))
        hot = {
            name
            for name, capacity in capacities.items()
            if is_hot(Amounts.read(capacity), Amounts.read(used.get(name)), policy)
        }
        return cls(koordinator, sorted(capacities, key=lambda name: name not in hot))

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, which: int) -> NodeBalance: ...

    @overload
    def __getitem__(self, which: slice) -> list[NodeBalance]: ...

    def __getitem__(self, which: int | slice) -> NodeBalance | list[NodeBalance]:
        names = self.names[which] if isinstance(which, slice) else [self.names[which]]
        policy, now = PolicyConfigMaps.mirrored(self.koordinator).policy, timezone.now()
        found = {node.name: balance_of(node, policy, now) for node in nodes_of(self.koordinator.cluster, names)}
        return [found[name] for name in names if name in found] if isinstance(which, slice) else found[names[0]]


def node_balance(koordinator: Installation, name: str) -> NodeBalance:
    for balance in Balances(koordinator, [name])[:]:
        return balance
    raise Missing(_("There is no node called “%(name)s”.") % {"name": name})


def tier_named(name: str | None) -> Tier:
    if (tier := TIERS.get(name or "3h")) is None:
        message = _("Choose one of %(allowed)s.") % {"allowed": ", ".join(TIERS)}
        raise refusal("range", message)
    return tier
