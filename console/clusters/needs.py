"""What the console's credential must be allowed to do. Each feature adds its own needs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from importlib import import_module

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from console.kube.kinds import Kind
from console.kube.permissions import Permission, permissions


class Feature(models.TextChoices):
    LISTS = "lists", _("Lists and status")
    WORKLOADS = "workloads", _("Creating, changing and deleting Ray workloads")
    LOGS = "logs", _("Logs and diagnosis")
    DASHBOARD = "dashboard", _("The Ray Dashboard, Ray's API and saved logs")
    TERMINAL = "terminal", _("The terminal")
    NAMESPACES = "namespaces", _("New namespaces and Pod Security")
    ISOLATION = "isolation", _("Keeping namespaces apart")
    METRICS = "metrics", _("Ray's metrics for Prometheus")
    ADDONS = "addons", _("Installing and changing add-ons")
    COLOCATION = "colocation", _("Colocation and reclaimed capacity")
    PROFILING = "profiling", _("Resource profiling")


BEYOND_RAY = {Feature.ADDONS, Feature.COLOCATION, Feature.PROFILING}
_needs: defaultdict[Feature, set[Permission]] = defaultdict(set)


def need(feature: Feature, kind: Kind, *verbs: str, subresource: str = "", name: str = "") -> None:
    _needs[feature].update(permissions(kind, *verbs, subresource=subresource, name=name))


def needed(features: Iterable[Feature] = Feature) -> set[Permission]:
    # Some needs stand in modules that only the routes bring in.
    import_module(settings.ROOT_URLCONF)
    return {permission for feature in features for permission in _needs[feature]}


def by_feature(lacking: Collection[str], features: Iterable[Feature] = Feature) -> dict[Feature, list[str]]:
    """The features that cannot work without these permissions."""
    held_up = {
        feature: sorted(set(map(str, needed([feature]))).intersection(lacking)) for feature in features if lacking
    }
    return {feature: names for feature, names in held_up.items() if names}
