"""Which profiles Koordinator's webhook would apply to a pod, and the priority class that they leave it with."""

from collections.abc import Mapping
from typing import Any

from colocation.core import kinds
from colocation.core.summaries import SpecSummary
from console.clusters.models import Cluster
from console.kube.kinds import NAMESPACE
from console.kube.nested import text_at
from console.kube.objects import Object
from console.kube.selectors import Selector
from console.mirror.queries import rows

Profiles = dict[str, Object]
"""Specs by name, in the order in which they apply."""


def selector_of(stored: Any) -> Selector:
    """To Koordinator, one that is missing or invalid matches everything."""
    try:
        return Selector.of(stored)
    except ValueError:
        return Selector()


def profiles_in(cluster: Cluster, namespace: str) -> Profiles:
    labels = rows(cluster, NAMESPACE.name).filter(name=namespace).values_list("labels", flat=True).first()
    found = rows(cluster, kinds.PROFILE.name).values_list("name", "summary")
    specs = sorted((name, SpecSummary.read(summary).spec) for name, summary in found)
    labels = labels or {"kubernetes.io/metadata.name": namespace}
    return {name: spec for name, spec in specs if selector_of(spec.get("namespaceSelector")).matches(labels)}


def matching(profiles: Profiles, labels: Mapping[str, str]) -> Profiles:
    return {name: spec for name, spec in profiles.items() if selector_of(spec.get("selector")).matches(labels)}


def classes_given(profiles: Profiles) -> dict[str, str]:
    """Each class that a pod may end up with, and its profile. The last wins, unless it takes only a share of pods."""
    given: dict[str, str] = {}
    for name, spec in profiles.items():
        named = text_at(spec, "patch", "spec", "priorityClassName") or text_at(spec, "priorityClassName")
        share = str(spec.get("probability", 100)).removesuffix("%")
        if named and share != "0":
            given = ({} if share == "100" else given) | {named: name}
    return given
