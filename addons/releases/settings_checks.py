"""Checks of an add-on's settings and raw values. Nothing here reads a cluster or the database."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from addons.catalog.definition import Addon, Requirement, Version
from addons.releases.desired_state import DesiredState
from addons.releases.release import title_of
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.charts import Chart
from console.kube.nested import items_at, mapping_at
from console.kube.objects import Object, dig
from console.kube.quantities import parse_quantity


@dataclass(frozen=True)
class Facts:
    kubernetes: str
    crds: set[str]
    pods: int
    developer_namespaces: set[str]
    other_installs: list[str]
    """The add-on's components that are not the console's, as `namespace/name`."""


def misfit(addon: Addon, version: Version, kubernetes: str) -> str:
    """Why the version cannot be installed on this cluster, or nothing."""
    message = _("%(addon)s %(version)s needs Kubernetes %(range)s, and this cluster runs %(kubernetes)s.")
    names = {"addon": addon.title, "version": version.number, "range": version.kubernetes, "kubernetes": kubernetes}
    return "" if version.fits(kubernetes) else message % names


def unmet_requirements(desired: DesiredState, crds: set[str]) -> list[Requirement]:
    return [
        requirement
        for requirement in desired.addon.requirements
        if desired.settings[requirement.setting] == requirement.value and requirement.crd not in crds
    ]


def check_settings(desired: DesiredState, facts: Facts, *, installed_version: str | None = None) -> list[Finding]:
    """The checks that need no chart. A version that already runs is not refused, so that it can still be configured."""
    addon, findings = desired.addon, []
    if desired.version != installed_version and (reason := misfit(addon, desired.known_as, facts.kubernetes)):
        findings.append(Finding(code="kubernetes-version", field="version", message=reason))
    if desired.version != installed_version and desired.known_as.predates(facts.kubernetes):
        message = _("Its makers have tried this version on Kubernetes %(range)s, and this cluster runs %(kubernetes)s.")
        findings.append(
            Finding(
                code="kubernetes-newer",
                severity=Severity.WARNING,
                field="version",
                message=message % {"range": desired.known_as.kubernetes, "kubernetes": facts.kubernetes},
            )
        )
    if facts.other_installs:
        message = _("%(addon)s was already installed here by other means, as %(where)s.")
        findings.append(
            Finding(
                code="installed-elsewhere",
                message=message % {"addon": addon.title, "where": ", ".join(facts.other_installs)},
                fix=_("Adopt that one on the add-on's page, or remove it first."),
            )
        )
    if installed_version is None and desired.namespace in facts.developer_namespaces:
        message = _("Developers work in this namespace, and could use the add-on's account to reach the whole cluster.")
        fix = _("Install it in a namespace of its own.")
        findings.append(Finding(code="namespace-has-developers", field="namespace", message=message, fix=fix))
    for requirement in unmet_requirements(desired, facts.crds):
        fix = _("Install that first, or change this setting.")
        findings.append(
            Finding(code="crd-missing", field=requirement.setting, message=str(requirement.message), fix=fix)
        )
    return findings + addon.advise(desired.settings, facts.pods)


def release_pending(status: str) -> Finding:
    message = _("Its release is %(status)s, which blocks every change.") % {"status": status}
    return Finding(code="release-pending", message=message, fix=_("If no Helm is at work on it, recover it."))


def changed_by_hand() -> Finding:
    return Finding(
        code="changed-by-hand",
        severity=Severity.WARNING,
        message=_("Someone has changed its release with Helm, so the settings here are not the ones in force."),
        fix=_("Adopt it again to take their version and values. Any change made here would replace them."),
    )


def check_raw_values(desired: DesiredState, chart: Chart, kubernetes: str) -> Iterator[Finding]:
    """Helm accepts any key in silence, and none of these charts has a schema."""
    own = desired.own_values(kubernetes)
    for path, value in _leaves(desired.settings["values"]):
        key = ".".join(path)
        if key == desired.addon.paths.get("namespace") and value != desired.namespace:
            message = _("Set the namespace in its own field, not as “%(key)s”.")
            yield Finding(code="value-overrides-namespace", field="values", message=message % {"key": key})
            continue
        if not _known(chart, path):
            code, message = "unknown-value", _("The chart does not know “%(key)s”, so it will have no effect.")
        elif dig(own, *path, default=value) != value:
            code, message = "value-overrides-setting", _("“%(key)s” wins over what the settings say.")
        elif path[-1] in {"tag", "image_tag_version"} and value and value != dig(chart.values, *path):
            code, message = "image-pinned", _("“%(key)s” pins an image, which a change of version will not move.")
        else:
            continue
        yield Finding(code=code, severity=Severity.WARNING, field="values", message=message % {"key": key})


def _leaves(values: Object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in values.items():
        yield from _leaves(value, (*path, key)) if isinstance(value, dict) and value else [((*path, key), value)]


def _known(chart: Chart, path: tuple[str, ...]) -> bool:
    default: Any = chart.values
    for depth, key in enumerate(path, start=1):
        prefix = ".".join(path[:depth])
        inside = any(reference.startswith(f"{prefix}.") for reference in chart.references)
        # A template that takes a whole subtree accepts whatever is in it.
        if prefix in chart.references and not inside:
            return True
        listed = isinstance(default, dict) and key in default
        if not listed and not inside:
            return False
        default = default[key] if listed else None
        if listed and not default and not inside:
            return True
    return True


def check_resources(objects: list[Object]) -> Iterator[Finding]:
    """Checks the rendered objects, since raw values can set requests and limits too."""
    for obj in objects:
        spec = mapping_at(obj, "spec", "template", "spec")
        for container in (*items_at(spec, "initContainers"), *items_at(spec, "containers")):
            for name in ("cpu", "memory"):
                request, limit = (_quantity(container, bound, name) for bound in ("requests", "limits"))
                facts = {"name": name, "request": request, "limit": limit}
                try:
                    if parse_quantity(request or 0) <= parse_quantity(limit or request or 0):
                        continue
                    code, message = "request-above-limit", _("Its %(name)s request, %(request)s, is above %(limit)s.")
                except ValueError:
                    code, message = "invalid", _("Its %(name)s request or limit is not a quantity.")
                yield Finding(code=code, field="values", object=title_of(obj), message=message % facts)


def _quantity(container: Object, bound: str, name: str) -> object:
    """If the requests or limits are not a mapping, it returns a list, which then fails to parse as a quantity."""
    amounts = dig(container, "resources", bound, default={})
    return amounts.get(name) if isinstance(amounts, dict) else [amounts]
