"""What an add-on must say about itself. The engine and the pages know add-ons only through this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from django_stubs_ext import StrOrPromise

from addons.catalog.settings import AddonSettings
from console.core.findings import Finding
from console.kube.client import Client
from console.kube.kinds import Kind
from console.kube.objects import Object
from console.kube.post_render import Amendments
from console.kube.quantities import minor_version, version_key
from console.operations.run import Empty, Run

Settings = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Version:
    number: str
    oldest_kubernetes: tuple[int, int]
    newest_kubernetes: tuple[int, int] | None = None
    """The newest that its makers have tried. A later one gets a warning, since it may have no other version to take."""
    changes: StrOrPromise
    vendor_versions: str = ""
    """The versions under which CCE or ACK offer it."""
    gates: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    """For each setting that holds feature gates, the ones that this version knows, with their defaults."""
    lacks: frozenset[str] = frozenset()
    """Settings that its chart has no value for."""

    def fits(self, kubernetes: str) -> bool:
        return self.oldest_kubernetes <= minor_version(kubernetes)

    def predates(self, kubernetes: str) -> bool:
        return self.newest_kubernetes is not None and self.newest_kubernetes < minor_version(kubernetes)

    @property
    def kubernetes(self) -> str:
        oldest, newest = (
            "{}.{}".format(*end) if end else "" for end in (self.oldest_kubernetes, self.newest_kubernetes)
        )
        return f"{oldest} – {newest}" if newest else f"{oldest}+"  # noqa: RUF001 (a range)


@dataclass(frozen=True)
class Component:
    name: str
    kind: Kind
    purpose: StrOrPromise
    labels: Mapping[str, str]
    """Labels by which it is found if it has another name."""


@dataclass(frozen=True)
class Section:
    """A part of the settings form."""

    title: StrOrPromise
    hint: StrOrPromise
    fields: tuple[str, ...]
    always_open: bool = False
    """The others are folded while their fields hold the defaults."""


@dataclass(frozen=True)
class Preset:
    title: StrOrPromise
    settings: Settings


@dataclass(frozen=True)
class Requirement:
    """A CRD that must be in the cluster while a setting has a certain value."""

    setting: str
    value: Any
    crd: str
    message: StrOrPromise
    addon: str = ""
    """The add-on that brings it."""


@dataclass(frozen=True)
class Reading:
    settings: Settings
    restated: tuple[str, ...] = ()
    """Paths of values that the settings say in other words, and that so need not be kept as raw values."""


@dataclass(frozen=True, kw_only=True)
class Traces:
    """What the add-on, in anyone's packaging, can leave behind."""

    api_groups: tuple[str, ...] = ()
    """The groups of all its CRDs, each in full, as RBAC wants them."""
    crd_groups: tuple[str, ...] = ()
    """Groups, with their subgroups, that are the add-on's alone."""
    vendor_crds: tuple[str, ...] = ()
    """Its CRDs in a group that a vendor uses for other things too."""
    shared_crds: tuple[str, ...] = ()
    """CRDs that other software installs too. One counts only if it names a release of this add-on that is gone."""
    finalizers: tuple[str, ...] = ()
    """Prefixes of the finalizers that only the add-on would remove."""
    webhooks: tuple[str, ...] = ()
    """Parts of the names of its webhook configurations."""
    node_config_map_suffix: str = ""
    """The suffix of ConfigMaps in kube-system that are named after a node."""
    priority_classes: tuple[str, ...] = ()
    """The classes that the console makes for it, which are not in its release."""
    node_resources: tuple[str, ...] = ()
    node_annotations: tuple[str, ...] = ()
    """Prefixes of the annotations that it writes on nodes."""


class WindDownMemo(TypedDict, total=False):
    """The keys of an uninstall's memo that `Addon.wind_down` may use."""

    off_since: str


@dataclass(frozen=True, kw_only=True)
class Addon:
    name: str
    title: str
    summary: StrOrPromise
    icon: str
    repository: str
    chart: str
    """Also the name of a release that the console makes."""
    release_namespace: str = ""
    """For a chart that makes its own namespace, where Helm's record goes instead."""
    versions: tuple[Version, ...]
    """The newest first."""
    components: tuple[Component, ...]
    former_names: frozenset[str] = frozenset()
    """What its components were called in older packagings."""

    settings: type[AddonSettings]
    sections: tuple[Section, ...]
    presets: Mapping[str, Preset] = field(default_factory=dict)
    paths: Mapping[str, str]
    """Settings that are chart values as they stand, with their dotted paths."""
    to_values: Callable[[Settings, Version, str], Object]
    """The other values, from the settings, the version and the cluster's Kubernetes version."""
    from_values: Callable[[Object, Version], Reading] = lambda values, version: Reading({})
    """For adoption, what `paths` cannot read from a release's values."""
    amendments: Callable[[Settings], Amendments] = lambda settings: {}
    """What the chart needs on some clusters, and has no value for."""
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    """Set outside the release, so that no rollback takes them off."""
    trial_objects: tuple[Object, ...] = ()
    """Objects that pass through its webhooks. After a change, each must be admitted in a dry run, as a pod must."""
    refused_pods: Mapping[str, Object] = field(default_factory=dict)
    """A pod that each of these webhooks refuses. They fail open, so only that shows that they are reached."""
    requirements: tuple[Requirement, ...] = ()
    namespace_lists: tuple[str, ...] = ()
    """Settings that name namespaces which should exist already."""
    advise: Callable[[Settings, int], list[Finding]] = lambda settings, pods: []
    """Warnings and hints, given the number of pods in the cluster."""

    guard: Callable[[Client, Settings, Settings], list[Finding]] = lambda client, before, after: []
    """Objections to a change of settings, from what is in the cluster now."""

    user_data: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The chart's ConfigMaps whose content is the user's, with what to start them with. No change resets them."""
    self_managed: frozenset[str] = frozenset()
    """Kinds whose objects the add-on edits itself, which is not drift."""

    workload_kinds: tuple[Kind, ...] = ()
    """Objects that cannot be deleted cleanly without it, in the order in which to delete them."""
    dependents: Callable[[Client], list[Finding]] = lambda client: []
    """What else would notice an uninstall. An error prevents it."""
    wind_down: Callable[[Run[Empty, WindDownMemo], str], None] = lambda run, namespace: None
    """A step before the uninstall, while the add-on still runs."""
    lost_with_it: StrOrPromise = ""
    """What an uninstall takes that its objects' names do not tell."""
    traces: Traces
    more_tabs: Mapping[str, StrOrPromise] = field(default_factory=dict)
    """Pages for operators that only this add-on has, by their path under its own page."""

    @property
    def target(self) -> str:
        return f"addon/{self.name}"

    def listed(self, number: str) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    def nearest(self, number: str) -> Version:
        """An adopted release outside the catalogue is treated as the listed version before it."""
        older = (version for version in self.versions if version_key(version.number) <= version_key(number))
        return next(older, self.versions[-1])
