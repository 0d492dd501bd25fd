"""The version and the complete, validated settings that a change asks for, and the Helm values for them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from django.utils.crypto import salted_hmac

from addons.catalog.definition import Addon, Settings, Version
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.kube.objects import Object, merged
from console.sealed import Sealed
from console.web.forms.serializers import findings_of


@dataclass(frozen=True)
class DesiredState:
    addon: Addon
    version: str
    settings: Settings = field(repr=False)

    @classmethod
    def stored(cls, addon: Addon, version: str, overrides: Sealed) -> "DesiredState":
        return cls(addon, version, defaults(addon) | overrides.open())

    @property
    def namespace(self) -> str:
        return str(self.settings["namespace"])

    @property
    def known_as(self) -> Version:
        return self.addon.nearest(self.version)

    @property
    def overrides(self) -> Settings:
        # The namespace is always kept: a release cannot follow a change of the default.
        standard = defaults(self.addon) | {"namespace": None}
        return {name: value for name, value in self.settings.items() if value != standard.get(name)}

    @property
    def fingerprint(self) -> str:
        """Tells whether what is submitted is what was reviewed."""
        return salted_hmac("plan", json.dumps([self.version, self.settings], sort_keys=True)).hexdigest()

    def own_values(self, kubernetes: str) -> Object:
        """The Helm values that the settings give, without the user's raw values."""
        direct = (
            nested(path, self.settings[name])
            for name, path in self.addon.paths.items()
            if name not in self.known_as.lacks and self.settings[name] != ""
        )
        return reduce(merged, [*direct, self.addon.to_values(self.settings, self.known_as, kubernetes)], {})

    def values(self, kubernetes: str) -> Object:
        return merged(self.own_values(kubernetes), self.settings["values"])


def nested(path: str, value: Any) -> Object:
    key, _dot, rest = path.partition(".")
    return {key: nested(rest, value) if rest else value}


def defaults(addon: Addon) -> Settings:
    return dict(addon.settings.checked({}).validated_data)


def default_version(addon: Addon, kubernetes: str, at_hand: Collection[str] = ()) -> str:
    """The newest that fits, preferring those whose charts are at hand. If none fits, the checks explain the oldest."""
    fitting = [version.number for version in addon.versions if version.fits(kubernetes)]
    return next(iter([number for number in fitting if number in at_hand] or fitting), addon.versions[-1].number)


def resolve(addon: Addon, current: DesiredState | None, version: str, changes: Mapping[str, Any]) -> DesiredState:
    """What a change leaves out stays as it is, and null goes back to the default."""
    if not addon.listed(version) and not (current and version == current.version):
        message = _("%(addon)s has no version “%(version)s” in the catalogue.") % {
            "addon": addon.title,
            "version": version,
        }
        fix = _("Choose one of: %(versions)s.") % {"versions": ", ".join(known.number for known in addon.versions)}
        raise Refused([Finding(code="unknown-version", field="version", message=message, fix=fix)])
    standard, given = defaults(addon), {**(current.settings if current else {}), **changes}
    schema = addon.settings(
        data={key: value for key, value in given.items() if value is not None or key not in standard}
    )
    if not schema.is_valid():
        raise Refused(findings_of(schema.errors))
    settings, known = json.loads(json.dumps(schema.validated_data)), addon.nearest(version)
    if findings := [*_moved(current, settings), *_not_in_version(known, changes, settings, standard)]:
        raise Refused(findings)
    # Settings and gates carried over from another version are dropped: an unknown gate stops the program.
    settings |= {name: standard[name] for name in known.lacks}
    for name, gates in known.gates.items():
        settings[name] = {gate: on for gate, on in settings[name].items() if gates.get(gate, on) != on}
    return DesiredState(addon, version, settings)


def _moved(current: DesiredState | None, settings: Settings) -> list[Finding]:
    if current is None or settings["namespace"] == current.namespace:
        return []
    message = _("It is installed in %(namespace)s, and a release cannot move.") % {"namespace": current.namespace}
    fix = _("Uninstall it, then install it in the other namespace.")
    return [Finding(code="namespace-fixed", field="namespace", message=message, fix=fix)]


def _not_in_version(
    known: Version, changes: Mapping[str, Any], settings: Settings, standard: Settings
) -> list[Finding]:
    lacking = [(name, name) for name in known.lacks & changes.keys() if settings[name] != standard[name]]
    for name in known.gates.keys() & changes.keys():
        lacking += [(name, gate) for gate in settings[name] if gate not in known.gates[name]]
    message = _("Version %(version)s does not have “%(what)s”.")
    return [
        Finding(code="not-in-version", field=name, message=message % {"version": known.number, "what": what})
        for name, what in sorted(lacking)
    ]
