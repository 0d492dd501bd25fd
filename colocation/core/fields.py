"""Fields that several of the colocation forms share."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from rest_framework import serializers

from colocation.core.qos_classes import PRIORITIES, QOS_CLASSES
from console.core.messages import gettext
from console.core.names import SUBDOMAIN
from console.kube.selectors import Selector
from console.web.forms.serializers import CpuField, MemoryField

_QOS = {
    "LSE": _("LSE: cores of its own, shared with nothing"),
    "LSR": _("LSR: cores of its own"),
    "LS": _("LS: latency-sensitive"),
    "BE": _("BE: best effort"),
    "SYSTEM": _("SYSTEM: a node's own services"),
}


class SelectorField(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(default="", allow_blank=True, max_length=2000, **options)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        try:
            return Selector.parse(str(super().run_validation(data)))
        except ValueError as error:
            raise serializers.ValidationError(invalid_selector(error)) from None


def invalid_selector(error: ValueError) -> str:
    return gettext("“%(part)s” is not a valid part of a selector.") % {"part": str(error)[:80]}


def name_field(label: StrOrPromise, **options: Any) -> serializers.CharField:
    errors: dict[str, StrOrPromise] = {"invalid": _("Use lower-case letters, digits, hyphens and dots.")}
    return serializers.RegexField(SUBDOMAIN, label=label, error_messages=errors, **options)


def optional_choice(label: StrOrPromise, choices: Any, help_text: StrOrPromise = "") -> serializers.ChoiceField:
    return serializers.ChoiceField(
        [("", _("Not set")), *choices], label=label, help_text=help_text, required=False, allow_blank=True
    )


def qos_field() -> serializers.ChoiceField:
    return optional_choice(_("QoS class"), [(name, _QOS[name]) for name in QOS_CLASSES])


def priority_field() -> serializers.ChoiceField:
    hint = _("koord-batch yields to every other pod. The rest rank above ordinary pods, and may preempt them.")
    return optional_choice(_("Priority"), PRIORITIES, hint)


def cpu_field(label: StrOrPromise, **options: Any) -> CpuField:
    return CpuField(label=label, required=False, allow_blank=True, **options)


def memory_field(label: StrOrPromise, **options: Any) -> MemoryField:
    return MemoryField(label=label, required=False, allow_blank=True, **options)
