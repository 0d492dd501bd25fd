"""Fields that are lists or mappings in the API, and lines of text in a form."""

import re
from collections.abc import Mapping
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext_lazy
from packaging.requirements import InvalidRequirement, Requirement
from rest_framework import serializers
from rest_framework.fields import SkipField

from console.core.messages import gettext as _
from console.kube.pods import is_gpu
from console.web.forms.serializers import YamlListField, YamlTextField, text_of
from ray_mgmt.core.requirements import conda_package, is_own_project, is_relative_path

Fields = dict[str, serializers.Field[Any, Any, Any, Any]]
_VARIABLE = r"[A-Za-z_][\w.-]*"
_LOCAL_OPTION = re.compile(r"(-[rc]|--requirement|--constraint)(?![\s=]*\w+://)|(-e|--editable)?[\s=]*[./~]")


def editable_pairs(mapping: Mapping[str, Any]) -> dict[str, str]:
    """The entries that can be written as NAME=value and read back unchanged. A form leaves the others as they are."""
    return {
        name: value
        for name, value in mapping.items()
        if isinstance(value, str) and re.fullmatch(r"[^\s=#]+", name) and re.fullmatch(r"(\S([^\r\n]*\S)?)?", value)
    }


class PairsField(YamlTextField, serializers.DictField):
    """Lines of NAME=value."""

    child = serializers.CharField(allow_blank=True, trim_whitespace=False)

    def __init__(self, names: str = _VARIABLE, **options: Any) -> None:
        super().__init__(**options)
        self._names = names

    def from_text(self, text: str) -> dict[str, str]:
        lines = [line.strip() for line in text_of(text).split("\n")]
        pairs = [line.partition("=") for line in lines if line and not line.startswith("#")]
        if not all(equals for _name, equals, _value in pairs):
            raise serializers.ValidationError(_("Write one NAME=value on each line."))
        return {name.strip(): value.strip() for name, _equals, value in pairs}

    def as_text(self, value: Any) -> str:
        return "\n".join(f"{name}={content}" for name, content in value.items())

    def to_internal_value(self, data: Any) -> Any:
        pairs = super().to_internal_value(data)
        if bad := [name for name in pairs if not re.fullmatch(self._names, name, re.ASCII)]:
            raise serializers.ValidationError(_("“%(name)s” cannot be a name here.") % {"name": bad[0][:80]})
        return pairs


class TolerationsField(YamlListField):
    child = serializers.DictField()

    def from_text(self, text: str) -> Any:
        try:
            return super().from_text(text)
        except SkipField:
            return []


def _require_gpu(resource: str) -> None:
    if not (re.fullmatch(r"[a-z0-9.-]+/[\w.-]+", resource, re.ASCII) and is_gpu(resource)):
        raise serializers.ValidationError(_("This is not the name of a GPU resource, such as nvidia.com/gpu."))


def gpu_resource_field(**options: Any) -> serializers.CharField:
    return serializers.CharField(
        label=gettext_lazy("GPU resource"),
        help_text=gettext_lazy("As the nodes call it, such as amd.com/gpu."),
        validators=[_require_gpu],
        **options,
    )


def placement_fields() -> Fields:
    """Which nodes a pod may run on."""
    return {
        "node_selector": PairsField(
            r"([a-z0-9.-]+/)?[A-Za-z0-9][\w.-]*",
            label=gettext_lazy("Only on nodes with these labels"),
            required=False,
            style={"placeholder": "kubernetes.io/arch=amd64"},
        ),
        "tolerations": TolerationsField(
            label=gettext_lazy("Tolerations"),
            required=False,
            style={"placeholder": "- {key: dedicated, operator: Exists}"},
        ),
    }


class RequirementsField(YamlTextField, serializers.ListField):
    """The lines of a requirements.txt."""

    child = serializers.CharField()

    def as_text(self, value: Any) -> str:
        return "\n".join(value)

    def to_internal_value(self, data: Any) -> list[str]:
        is_text = isinstance(data, str | UploadedFile)
        return requirements_in(text_of(data) if is_text else "\n".join(super().to_internal_value(data)))


def requirements_in(text: str) -> list[str]:
    """Without comments and continued lines. Raises ValidationError for a line that pip could not install."""
    found, begun = [], ""
    for number, written in enumerate([*text.split("\n"), ""], start=1):
        line = re.sub(r"(^|\s)#.*", "", written).strip()
        if line.endswith("\\"):
            begun += line[:-1]
            continue
        line, begun = " ".join((begun + line).split()), ""
        if line:
            _check_requirement(line, number)
            found.append(line)
    return found


def _check_requirement(line: str, number: int) -> None:
    facts = {"number": number, "line": line[:80]}
    if requirement := conda_package(line):
        message = _("Line %(number)d: “%(line)s” is from a conda environment, and pip cannot install it here.")
        fix = _("Write %(tidy)s, or make the list with: pip list --format=freeze") % {"tidy": requirement[:80]}
        raise serializers.ValidationError(f"{message % facts} {fix}")
    if is_own_project(line):
        message = _(
            "Line %(number)d: “%(line)s” installs the project itself, which pip will not find. Write the project's "
            "dependencies in its place. Modules at the top of the code's folder need no installing."
        )
        raise serializers.ValidationError(message % facts)
    if _LOCAL_OPTION.match(line) or is_relative_path(line):
        message = _("Line %(number)d: “%(line)s” names a local file, which pip will not find. List the packages.")
        raise serializers.ValidationError(message % facts)
    if not re.match(r"-|[\w+]+://", line):
        try:
            Requirement(line.partition(" --")[0])
        except InvalidRequirement:
            message = _("Line %(number)d: “%(line)s” is not a requirement. Write one on each line, as numpy==2.1.0.")
            raise serializers.ValidationError(message % facts) from None
