"""Whether a cluster's pods can hold what a job or a service asks of Ray's scheduler."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from django.utils.functional import cached_property

from console.core import messages
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from ray_mgmt.core import gpus
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.rules.offers import Offer, Resources, amount_in, asked_type
from ray_mgmt.preflight.rules.ray_container import own_command

_MOST_GROUPS = 100
_MOST_RESOURCES = 20
_MOST_SETS = 10
_CODE = "no-pod-fits"

PodCount = Callable[[Offer], float]


def numbers_in(field: ManifestField) -> dict[str, float]:
    return {entry.key: amount_in(entry) for entry in field.entries()[:_MOST_RESOURCES]}


def sum_of(bundles: Iterable[tuple[Resources, float]]) -> dict[str, float]:
    """Of bundles, each with its count. Resources that come to nothing are left out."""
    total: dict[str, float] = {}
    for bundle, count in bundles:
        total |= {name: total.get(name, 0) + amount * count for name, amount in bundle.items()}
    return {name: amount for name, amount in total.items() if amount > 0}


@dataclass(frozen=True)
class Demand:
    """The replicas of one deployment, or a job's driver."""

    field: ManifestField
    bundles: Sequence[tuple[Resources, float]]
    """Of one replica, each with its count. A bundle cannot span pods."""
    least: float = 1
    most: float = 1
    per_pod: float = math.inf
    """The most bundles that one pod may take."""
    where: str = ""
    """Its place within `field`, if that is a text."""
    remark: str = ""
    """Why it asks for this, where the author did not write it."""

    @cached_property
    def kinds(self) -> list[tuple[Resources, float]]:
        counts = Counter[tuple[tuple[str, float], ...]]()
        for bundle, count in self.bundles:
            counts[tuple(sum_of([(bundle, 1)]).items())] += int(count)
        return [(dict(items), count) for items, count in counts.items() if items and count]

    @cached_property
    def total(self) -> dict[str, float]:
        return sum_of(self.kinds)

    def worded(self, finding: Finding) -> Finding:
        message = messages.join(finding.message, self.remark) if self.remark else finding.message
        return replace(finding, message=f"{self.where[:200]}: {message}" if self.where else message)


def _in_words(resources: Resources) -> str:
    return ", ".join(name if asked_type(name) else f"{amount:.12g} {name}" for name, amount in resources.items())


class Capacity:
    def __init__(self, ray: RayManifest) -> None:
        self._ray = ray
        self._known = ray.makes_cluster and len(ray.groups) <= _MOST_GROUPS and not _starts_ray_itself(ray)
        offers = [Offer.of(ray, group) for group in ray.groups if self._known]
        self.offers = [offer for offer in offers if offer.most > 0]
        self._empty = [offer for offer in offers if offer.most <= 0]

    def total(self, name: str) -> float:
        return _offered(self.offers, name, lambda offer: offer.most) if self._known else math.inf

    def holders(self, demand: Demand) -> list[Offer]:
        """The groups that can take any of its bundles."""
        return [offer for offer in self.offers if any(offer.room_for(bundle) for bundle, _count in demand.kinds)]

    def pods_needed(self, demands: Sequence[Demand]) -> list[tuple[ManifestField, int]]:
        """The groups that must grow for the demands that only they can take, each with the fewest pods."""
        sole = [(demand, holders[0]) for demand in demands if len(holders := self.holders(demand)) == 1]
        needed = []
        for offer in self.offers:
            own = [demand for demand, holder in sole if holder is offer and demand.least]
            totals = sum_of((demand.total, demand.least) for demand in own)
            shares = [amount / offer.has(name) for name, amount in totals.items() if offer.has(name)]
            count = math.ceil(min(max(*shares, 1), offer.most, 2**31 - 1) - 1e-6) if shares else 0
            needed += [(offer.group, count)] if count > offer.starting else []
        return needed

    def check(self, field: ManifestField, requested: Resources) -> Iterator[Finding]:
        """For one task or actor."""
        return self.check_all([Demand(field, [(requested, 1)])])

    def check_all(self, demands: Sequence[Demand]) -> Iterator[Finding]:
        """Each alone, and if all of them pass, together."""
        demands = [demand for demand in demands if demand.kinds and self._known]
        findings = [demand.worded(finding) for demand in demands for finding in self._alone(demand)]
        yield from findings
        if len(demands) > 1 and all(finding.severity is Severity.INFO for finding in findings):
            yield from self._together(demands)

    def _alone(self, demand: Demand) -> Iterator[Finding]:
        for bundle, _count in demand.kinds:
            if not any(offer.room_for(bundle) for offer in self.offers):
                yield self._nowhere(demand.field, bundle)
                return
        least, room = max(demand.least, 1), self._room(demand, lambda offer: offer.most)
        if room < least:
            message = _("Each replica needs %(asked)s. The cluster can hold %(room)d of them, and %(least)d must run.")
            fix = _("Ask for less or for fewer replicas, or allow more workers.")
            yield demand.field.warning(_CODE, message, fix, asked=_in_words(demand.total), room=room, least=least)
        elif (reached := self._room(demand, lambda offer: _reached(offer, [demand]))) < min(room, demand.most):
            yield self._never_added([demand], stuck=reached < least)

    def _nowhere(self, field: ManifestField, bundle: Resources) -> Finding:
        wanted = next(filter(None, map(asked_type, bundle)), "")
        rest = {name: amount for name, amount in bundle.items() if not asked_type(name)}
        others = [offer for offer in self.offers if offer.room_for(rest)]
        if wanted and others and (reported := gpus.reported_as(wanted)) != wanted:
            message = _("Ray calls such a GPU %(reported)s, so no pod offers %(wanted)s and it would wait for ever.")
            fix = _("Ask for %(reported)s, or add accelerator_type:%(wanted)s to the group's custom resources.")
            return field.warning("accelerator-type", message, fix, wanted=wanted, reported=reported)
        if wanted and (selected := sorted({offer.selected_type for offer in others} - {""})):
            message = _("It asks for %(wanted)s, and the groups select nodes with %(selected)s.")
            fix = _("Make the accelerator type and the node selector agree.")
            return field.warning("accelerator-type", message, fix, wanted=wanted, selected=", ".join(selected))
        if wanted and gpus.vendor_of_type(wanted) and others and all(offer.vendors for offer in others):
            message = _("It asks for %(wanted)s, and the groups have the GPUs of another vendor.")
            return field.warning("accelerator-type", message, _("Ask for their type, or for none."), wanted=wanted)
        asked = _in_words(bundle)
        if empty := next((offer.group["groupName"].text for offer in self._empty if offer.room_for(bundle)), ""):
            message = _("It needs %(asked)s, and the group “%(group)s”, which has that, never gets a pod.")
            fix = _("Raise the group's replicas, or switch on autoscaling and raise its maxReplicas.")
            return field.warning(_CODE, message, fix, asked=asked, group=empty)
        if "GPU" in bundle and not self.total("GPU"):
            return without_gpus(self, field)
        message = _("No single pod offers %(asked)s. A request cannot span pods, so it would wait for ever.")
        return field.warning(_CODE, message, _("Ask for less, or give a group that much."), asked=asked)

    def _room(self, demand: Demand, pods: PodCount) -> float:
        """For how many replicas. Bundles of different kinds may pack worse, but never better."""
        holders = [offer for offer in self.holders(demand) if pods(offer)]
        bounds = [_offered(holders, name, pods) / amount for name, amount in demand.total.items()]
        for bundle, count in demand.kinds:
            bounds.append(sum(min(offer.room_for(bundle), demand.per_pod) * pods(offer) for offer in holders) / count)
        bounds.append(sum(demand.per_pod * pods(offer) for offer in holders) / sum(n for _kind, n in demand.kinds))
        return room if math.isinf(room := min(bounds)) else math.floor(room + 1e-6)

    def _together(self, demands: Sequence[Demand]) -> Iterator[Finding]:
        """Whatever can run only within some groups must fit in those."""
        holders = [frozenset(offer.group.path for offer in self.holders(demand)) for demand in demands]
        for paths in [*sorted(dict.fromkeys(holders), key=len)[:_MOST_SETS], frozenset().union(*holders)]:
            within = [demand for demand, own in zip(demands, holders, strict=True) if own <= paths]
            offers = [offer for offer in self.offers if offer.group.path in paths]
            for name, needed in sum_of((demand.total, demand.least) for demand in within).items():
                asking = [demand for demand in within if name in demand.total]
                if (offered := _offered(offers, name, lambda offer: offer.most)) < needed - 1e-6:
                    message = _("The replicas need %(needed)g %(name)s in all, and the cluster can have %(offered)g.")
                    fix = _("Ask for fewer replicas, or allow more workers.")
                    found = within[0].field.warning(_CODE, message, fix, name=name, needed=needed, offered=offered)
                    remarks = dict.fromkeys(demand.remark for demand in asking if demand.remark)
                    yield replace(found, message=reduce(messages.join, remarks, found.message))
                    return
                if _offered(offers, name, partial(_reached, demands=asking)) < needed - 1e-6:
                    yield self._never_added(asking, stuck=True)
                    return

    def _never_added(self, demands: Sequence[Demand], *, stuck: bool) -> Finding:
        offer, name = next(
            (offer, name)
            for offer in self.offers
            for demand in demands
            for bundle, _count in demand.kinds
            if offer.most > offer.starting and offer.room_for(bundle)
            for name in offer.unexpected(bundle)
        )
        return never_added(self._ray, demands[0].field, offer, name, stuck=stuck)


def without_gpus(capacity: Capacity, field: ManifestField) -> Finding:
    message = _("It needs a GPU, and no pod offers Ray one, so it would wait for ever.")
    if other := next((name for name in sorted(gpus.RAY_ACCELERATORS) if capacity.total(name)), ""):
        fix = _("Ray calls the pods' accelerators %(name)s. Ask for that under resources, in place of GPUs.")
    else:
        fix = _("Give a group's first container, which runs Ray, a limit such as nvidia.com/gpu: 1.")
    return field.warning(_CODE, message, fix, name=other)


def never_added(ray: RayManifest, field: ManifestField, offer: Offer, name: str, *, stuck: bool) -> Finding:
    """`stuck` if the work cannot even start with the pods that the group begins with."""
    message = _(
        "The autoscaler reads a group's resources from the spec, where “%(group)s” has no %(name)s. "
        "So it would never add a worker for this."
    )
    if name == "GPU":
        fix = _("State the group's GPUs as num-gpus in its rayStartParams.")
    elif name.startswith(gpus.TYPE_LABEL):
        fix = _("Add this label to the group's labels.")
    else:
        fix = _("Add %(name)s to the custom resources in the group's rayStartParams.")
    report = field.warning if stuck else field.info
    facts = {"group": offer.group["groupName"].text, "name": name}
    return report("never-scales", message, fix, offer.declaring(ray, name), **facts)


def _starts_ray_itself(ray: RayManifest) -> bool:
    commands = (command for command in map(own_command, ray.groups) if "ray start" in command)
    return any("--resources" in command or "--num-gpus" in command for command in commands)


def _offered(offers: Iterable[Offer], name: str, pods: PodCount) -> float:
    return sum(offer.has(name) * pods(offer) for offer in offers if pods(offer))


def _reached(offer: Offer, demands: Sequence[Demand]) -> float:
    """How many pods the group can come to have for these demands."""
    bundles = [bundle for demand in demands for bundle, _count in demand.kinds if offer.room_for(bundle)]
    return offer.starting if bundles and all(map(offer.unexpected, bundles)) else offer.most
