"""The policy of the cluster, or of one node pool, as a form. An empty field is one that is not set."""

import json
from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpRequest
from rest_framework import serializers

from colocation.core.fields import invalid_selector
from colocation.core.mirrored import json_object
from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.edits import Pool, cluster_values, pools_of, with_cluster, with_pool
from colocation.policy.effective import of_cluster
from colocation.policy.sections import PER_NODE, Policy
from colocation.policy.setting import Setting
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Missing, Refused
from console.kube.objects import Object
from console.kube.selectors import Selector
from console.web.forms.form import Input, Refusable


@dataclass(frozen=True)
class Shown:
    group: known_settings.Group
    inputs: list[Input]
    more: list[Input]
    is_open: bool


class PolicyForm(Refusable):
    """The cluster-wide policy. `PoolForm` edits one node pool."""

    def __init__(self, request: HttpRequest, stored: PolicyConfigMaps) -> None:
        super().__init__()
        self.stored, self._post = stored, request.POST.copy()
        self.revision = stored.revision if "anew" in request.POST else request.POST.get("revision") or stored.revision
        self._held = self._values()
        preset = known_settings.PRESETS.get(request.GET.get("preset", ""))
        self._start = self._held | (preset.values if preset else {})
        self._edited = stored.policy
        self.base = request.POST.get("base", "")
        """What the fields held when the form was opened."""
        held = {item.name: _as_text(self._held.get(item.name)) for item in self._settings()}
        if "anew" in request.POST:
            self._catch_up(json_object(self.base), held)
        if not self.is_stale:
            self.base = json.dumps({name: text for name, text in held.items() if text})

    def _catch_up(self, base: Object, held: dict[str, str]) -> None:
        """A field that was left alone takes the value that someone else has given it meanwhile."""
        for item in self._settings():
            shown = base.get(item.name, "false" if self._widget(item) == "switch" else "")
            if self._post.get(item.name) == shown:
                self._post[item.name] = held[item.name]

    def edit(self, policy: Policy) -> Policy:
        typed = {
            item.name: item.from_text(self._post.get(item.name, ""))
            for item in self._settings()
            if item.name in self._post
        }
        self._edited = self._with(
            policy, {name: value for name, value in typed.items() if not self._is_as_shown(name, value)}
        )
        return self._edited

    @property
    def is_stale(self) -> bool:
        return self.revision != self.stored.revision

    @property
    def groups(self) -> list[Shown]:
        offered, shown = self._settings(), []
        for group in known_settings.GROUPS:
            inputs, more = (
                [self._input(item) for item in part if item in offered] for part in (group.settings, group.more)
            )
            is_open = any(item.findings or item.value not in ("", False) for item in more)
            shown.append(Shown(group, inputs, more, is_open))
        return [item for item in shown if item.inputs or item.more]

    @property
    def general_findings(self) -> list[Finding]:
        placed = {self._field_of(setting) for setting in self._settings()} | {"name", "selector"}
        return [finding for finding in self.findings if finding.field not in placed]

    def _values(self) -> dict[str, Any]:
        return cluster_values(self.stored.policy)

    def _with(self, policy: Policy, values: dict[str, Any]) -> Policy:
        return with_cluster(policy, values)

    def _field_of(self, setting: Setting) -> str:
        return f"{setting.section.path}.{setting.key}"

    def _settings(self) -> list[Setting]:
        koordinator = self.stored.koordinator
        return [
            item
            for item in known_settings.SETTINGS
            if (item.section in PER_NODE or item.section.key in self.stored.policy)
            and koordinator.version >= item.since
            and (koordinator.dialect.is_ack or not item.only_on_ack)
        ]

    def _is_as_shown(self, name: str, value: Any) -> bool:
        """A switch shows an unset setting as off, so submitting it unchanged must not write false."""
        return value is False and self._held.get(name) is None

    def _inherited(self, setting: Setting) -> Any:
        return setting.default

    def _widget(self, setting: Setting) -> str:
        return {"switch": "switch", "choice": "select"}.get(setting.type, "text")

    def _input(self, setting: Setting) -> Input:
        text, widget = self._post.get(setting.name, _as_text(self._start.get(setting.name))), self._widget(setting)
        inherited = _as_text(self._inherited(setting))
        bounds = "" if widget != "text" else _("Allowed: %(values)s.") % {"values": setting.allowed}
        field = serializers.CharField(
            label=f"{setting.label} ({setting.unit})" if setting.unit else setting.label,
            help_text=f"{setting.hint} {bounds}".strip(),
            style={"placeholder": inherited},
        )
        words = {"true": _("On"), "false": _("Off")} if setting.type == "switch" else {}
        options = list(words.items()) or [
            (choice, choice) for choice in dict.fromkeys([*setting.choices, text]) if choice
        ]
        choices = [("", _("Not set: %(value)s") % {"value": words.get(inherited, inherited)}), *options]
        findings = [finding for finding in self.findings if finding.field == self._field_of(setting)]
        value = text == "true" if widget == "switch" else text
        return Input(setting.name, field, widget, value, choices if widget == "select" else [], findings)


class PoolForm(PolicyForm):
    def __init__(self, request: HttpRequest, stored: PolicyConfigMaps, selector: str) -> None:
        self.pool = next((pool for pool in pools_of(stored.policy) if str(pool.selector) == selector), None)
        if selector and self.pool is None:
            raise Missing(_("The policy has no such node pool. It may have been changed or removed."))
        self._selector = self.pool.selector if self.pool else None
        super().__init__(request, stored)

    @property
    def identity(self) -> list[Input]:
        example = _("As kubectl writes it: pool=batch, zone in (a, b), !gpu")
        fields = {
            "name": (serializers.CharField(label=_("Name")), self.pool.name if self.pool else ""),
            "selector": (
                serializers.CharField(label=_("Nodes with these labels"), help_text=example),
                str(self._selector or ""),
            ),
        }
        return [
            Input.of(name, field, self._post.get(name, held), [item for item in self.findings if item.field == name])
            for name, (field, held) in fields.items()
        ]

    @property
    def removal(self) -> Input:
        field = serializers.BooleanField(label=_("Remove this pool, so that its nodes follow the cluster's policy"))
        return Input.of("remove", field, self._post.get("remove") == "true", [])

    def _values(self) -> dict[str, Any]:
        return self.pool.values if self.pool else {}

    def _with(self, policy: Policy, values: dict[str, Any]) -> Policy:
        old = self.pool.selector if self.pool else None
        if self._post.get("remove") == "true":
            return with_pool(policy, old, None)
        self._selector = self._typed_selector(policy)
        edited = with_pool(policy, old, Pool(self._selector, self._post.get("name", "").strip()[:63], values))
        if not any(pool.selector == self._selector for pool in pools_of(edited)):
            raise Refused([Finding(code="required", message=_("Set at least one value that differs for these nodes."))])
        return edited

    def _typed_selector(self, policy: Policy) -> Selector:
        def refusal(message: str) -> Refused:
            return Refused([Finding(code="selector-invalid", field="selector", message=message)])

        try:
            selector = Selector.parse(self._post.get("selector", ""))
        except ValueError as error:
            raise refusal(invalid_selector(error)) from None
        if not selector:
            raise refusal(_("Give at least one label."))
        is_own = self.pool is not None and selector == self.pool.selector
        if not is_own and any(pool.selector == selector for pool in pools_of(policy)):
            raise refusal(_("Another pool has this selector."))
        return selector

    def _field_of(self, setting: Setting) -> str:
        entries = (entry for entry in setting.section.entries(self._edited) if entry.selector == self._selector)
        return next((f"{entry.path}.{setting.key}" for entry in entries), setting.name)

    def _settings(self) -> list[Setting]:
        return [setting for setting in super()._settings() if setting.section in PER_NODE]

    def _is_as_shown(self, name: str, value: Any) -> bool:
        return False

    def _inherited(self, setting: Setting) -> Any:
        return of_cluster(self.stored.policy)[setting]

    def _widget(self, setting: Setting) -> str:
        return super()._widget(replace(setting, type="choice") if setting.type == "switch" else setting)


def form_for(request: HttpRequest, stored: PolicyConfigMaps, *, pool: bool) -> PolicyForm:
    return PoolForm(request, stored, request.GET.get("selector", "")) if pool else PolicyForm(request, stored)


def _as_text(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
