"""The settings that every add-on has, and the kinds of field that add-ons share."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.fields import empty

from console.core.names import SUBDOMAIN
from console.web.forms.serializers import (
    CpuField,
    ImageMirrorField,
    LabelField,
    MappingField,
    MemoryField,
    NamesField,
    Schema,
    YamlListField,
    requests_above_limits,
)

RESOURCE_SETTINGS = ("cpu_request", "cpu_limit", "memory_request", "memory_limit")
_LABEL_VALUE = re.compile(r"\A([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?\Z", re.ASCII)


def _is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return bool(name and _LABEL_VALUE.match(name) and (not slash or SUBDOMAIN.match(prefix)))


class GatesField(serializers.DictField):
    """Feature gates by name. In a form, each is a switch called `<field>.<gate>`."""

    child = serializers.BooleanField()

    def get_value(self, dictionary: Mapping[Any, Any]) -> Any:
        if not isinstance(dictionary, QueryDict):
            return dictionary.get(self.field_name, empty)
        prefix = f"{self.field_name}."
        return {key.removeprefix(prefix): dictionary[key] for key in dictionary if key.startswith(prefix)}


def gates_field(label: Any, purposes: Mapping[str, Any]) -> GatesField:
    help_text = _("Only gates that differ from the version's own defaults are stored.")
    return GatesField(
        label=label, default=dict, help_text=help_text, style={"widget": "switches", "purposes": purposes}
    )


class Toleration(Schema):
    key = serializers.CharField(required=False)
    operator = serializers.ChoiceField(["Equal", "Exists"], required=False)
    value = serializers.RegexField(_LABEL_VALUE, required=False, allow_blank=True)
    effect = serializers.ChoiceField(["NoSchedule", "PreferNoSchedule", "NoExecute"], required=False)
    tolerationSeconds = serializers.IntegerField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        exists = attrs.get("operator") == "Exists"
        if not (_is_label_key(attrs["key"]) if "key" in attrs else exists) or (exists and attrs.get("value")):
            raise serializers.ValidationError(_("Give a taint's key with a value, or operator: Exists with no value."))
        return attrs


def namespace_field(default: str) -> LabelField:
    help_text = _("Where the add-on itself runs. It is created if it is missing, and cannot be changed later.")
    return LabelField(label=_("Namespace"), default=default, help_text=help_text)


def resource_fields(prefix: str, cpu: tuple[str, str], memory: tuple[str, str]) -> dict[str, serializers.CharField]:
    """The requests and limits of one component, from (request, limit) defaults. An empty one is left to the chart."""
    blank: dict[str, Any] = {"allow_blank": True, "style": {"placeholder": _("As the chart has it")}}
    cpu_field, memory_field = partial(CpuField, **blank), partial(MemoryField, **blank)
    fields = [
        cpu_field(
            label=_("CPU request"), default=cpu[0], zero=True, help_text=_("Reserved for it. 1000m is one core.")
        ),
        cpu_field(
            label=_("CPU limit"), default=cpu[1], help_text=_("In cores, or m. At this limit it is slowed down.")
        ),
        memory_field(
            label=_("Memory request"), default=memory[0], zero=True, help_text=_("Reserved for it. 1024Mi is 1Gi.")
        ),
        memory_field(
            label=_("Memory limit"), default=memory[1], help_text=_("In Mi or Gi. Past this limit it is restarted.")
        ),
    ]
    return dict(zip(resource_field_names(prefix), fields, strict=True))


def resource_field_names(prefix: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{name}" for name in RESOURCE_SETTINGS)


def resource_paths(prefix: str, resources: str) -> dict[str, str]:
    return {f"{prefix}{name}": "{}.{}s.{}".format(resources, *name.split("_")[::-1]) for name in RESOURCE_SETTINGS}


def replicas_field(default: int, least: int = 1) -> serializers.IntegerField:
    help_text = _("One works at a time; the others stand by.")
    return serializers.IntegerField(
        label=_("Replicas"), default=default, min_value=least, max_value=20, help_text=help_text
    )


def included_field(default: bool = True) -> serializers.BooleanField:
    return serializers.BooleanField(label=_("Install this component"), default=default)


class AddonSettings(Schema):
    """Every field needs a default. `generated_fields` is for those that are alike for each component."""

    image_mirror = ImageMirrorField(
        default="", help_text=_("Takes the place of the registry's host in the names of its images.")
    )
    pull_secrets = NamesField(
        child=serializers.RegexField(SUBDOMAIN, error_messages={"invalid": _("This is not a Secret's name.")}),
        label=_("Pull secrets"),
        default=list,
        help_text=_(
            "Names of Secrets, separated by commas. In the add-on's namespace, or for Koordinator in kube-system."
        ),
    )
    node_selector = MappingField(
        label=_("Node selector"),
        default=dict,
        style={"placeholder": "pool: system"},
        help_text=_("Its Deployments run only on nodes with these labels."),
    )
    tolerations = YamlListField(
        child=Toleration(),
        label=_("Tolerations"),
        default=list,
        style={"placeholder": "- {key: dedicated, operator: Exists}"},
        help_text=_("The taints that its Deployments may run on, as a YAML list."),
    )
    values = MappingField(
        label=_("Raw Helm values"),
        default=dict,
        help_text=_("Any other value of the chart. They are applied last, so they win over the fields above."),
    )

    def generated_fields(self) -> Mapping[str, serializers.Field[Any, Any, Any, Any]]:
        return {}

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        return {**self.generated_fields(), **super().get_fields()}

    def validate_node_selector(self, selector: dict[str, Any]) -> dict[str, str]:
        labels = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in selector.items()}
        if bad := [key for key, value in labels.items() if not _is_label_key(key) or not _LABEL_VALUE.match(value)]:
            raise serializers.ValidationError(_("“%(key)s” is not a valid label and value.") % {"key": bad[0]})
        return labels

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        pairs = [name.removesuffix("_request") for name in attrs if name.endswith("_request")]
        both_set = [pair for pair in pairs if attrs[f"{pair}_request"] and attrs[f"{pair}_limit"]]
        if errors := requests_above_limits(attrs, *both_set):
            raise serializers.ValidationError(errors)
        return attrs
