"""Building blocks of input schemas. One schema gives a form, the API's validation and its description."""

import difflib
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.fields import empty

from console.core.documents import decode, read_documents, write_documents
from console.core.findings import Finding, Severity
from console.core.messages import gettext
from console.core.names import validate_label
from console.core.problems import Refused
from console.kube.quantities import parse_quantity


class Schema(serializers.Serializer[Any]):
    """Refuses keys that it does not know, so that a misspelt setting is not dropped in silence."""

    @classmethod
    def checked(cls, data: Any, **options: Any) -> Self:
        schema = cls(data=data, **options)
        schema.is_valid(raise_exception=True)
        return schema

    def to_internal_value(self, data: Any) -> Any:
        # A browser's form also sends its CSRF token and its button.
        if isinstance(data, Mapping) and not isinstance(data, QueryDict):
            unknown = {key: [self._unknown(key)] for key in data if key not in self.fields}
            if unknown:
                raise serializers.ValidationError(unknown, "unknown")
        return super().to_internal_value(data)

    def _unknown(self, key: str) -> str:
        if close := difflib.get_close_matches(key, list(self.fields), n=1):
            return gettext("This field is not known. Did you mean: %(name)s?") % {"name": close[0]}
        return gettext("This field is not known. The fields are: %(names)s.") % {"names": ", ".join(self.fields)}


class LabelField(serializers.CharField):
    """A name as Kubernetes wants it for a namespace."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.validators.append(validate_label)


class ImageMirrorField(serializers.RegexField):
    default_error_messages = {
        "invalid": _("Write a registry's host, and a path if it has one, with no https:// and no tag.")
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(
            r"\A[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*\Z",
            label=_("Image mirror"),
            allow_blank=True,
            max_length=200,
            style={"placeholder": "registry.example.com/mirror"},
            **options,
        )


class FileTextField(serializers.CharField):
    """Text of many lines. Its form offers a file upload too, which wins over what was typed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def get_value(self, dictionary: Mapping[Any, Any]) -> Any:
        return dictionary.get(f"{self.field_name}_file") or super().get_value(dictionary)

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(text_of(data) if isinstance(data, UploadedFile | str) else data)


def text_of(content: UploadedFile | str | bytes) -> str:
    if isinstance(content, UploadedFile):
        content.seek(0)
    try:
        return decode(content.read() if isinstance(content, UploadedFile) else content)
    except Refused as refusal:
        raise _as_field_error(refusal) from None


class YamlTextField(serializers.Field[Any, Any, Any, Any]):
    """A list or mapping in the API, and text in a form."""

    def get_value(self, dictionary: Mapping[Any, Any]) -> Any:
        return dictionary.get(self.field_name, empty)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(self.from_text(data) if isinstance(data, str) else data)

    def from_text(self, text: str) -> Any:
        try:
            documents = read_documents(text)
        except Refused as refusal:
            raise _as_field_error(refusal) from None
        if len(documents) > 1:
            raise serializers.ValidationError(_("Write one YAML document."))
        return documents[0].data if documents else self.get_default()

    def as_text(self, value: Any) -> str:
        return write_documents(value) if value else ""


class MappingField(YamlTextField, serializers.DictField):
    default_error_messages = {"not_a_dict": _("Write a mapping of keys to values, as in “key: value”.")}


class YamlListField(YamlTextField, serializers.ListField):
    default_error_messages = {"not_a_list": _("Write a list, with “- ” before each item.")}


class NamesField(YamlTextField, serializers.ListField):
    def from_text(self, text: str) -> list[str]:
        """Chinese keyboards type the full-width comma and semicolon, and the enumeration comma."""
        return re.findall(r"[^\s,;\uff0c\uff1b\u3001]+", text)

    def as_text(self, value: Any) -> str:
        return ", ".join(value)


def _as_field_error(refusal: Refused) -> serializers.ValidationError:
    finding = refusal.findings[0]
    where = gettext("Line %(line)d:") % {"line": finding.line} if finding.line else ""
    return serializers.ValidationError(" ".join(filter(None, [where, finding.message, finding.fix])), finding.code)


class QuantityField(serializers.CharField):
    """`zero` allows 0, which as a request means that nothing is reserved."""

    def __init__(self, *, zero: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._zero = zero

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        try:
            amount = parse_quantity(text)
        except ValueError:
            self.fail("invalid")
        if amount or not self._zero:
            self.check(text, amount)
        return text

    def check(self, text: str, amount: Decimal) -> None:
        raise NotImplementedError


class CpuField(QuantityField):
    default_error_messages = {"invalid": _("Write a number of cores above zero, such as 2, 0.5 or 500m.")}

    def check(self, text: str, amount: Decimal) -> None:
        if not 0 < amount <= 100_000 or amount * 1000 % 1 or text[-1] not in "0123456789m":
            self.fail("invalid")


class MemoryField(QuantityField):
    default_error_messages = {
        "invalid": _("Write an amount of memory above zero, such as 500Mi or 2Gi."),
        "tiny": _("This is less than a megabyte: a bare number counts bytes, and m means thousandths. Add Mi or Gi."),
    }

    def to_internal_value(self, data: Any) -> str:
        try:
            return super().to_internal_value(data)
        except serializers.ValidationError as error:
            near = re.fullmatch(r"([1-9]\d{0,5}(?:\.\d{1,3})?) *([MGT])I?B?", str(data).strip().upper(), re.ASCII)
            if near and error.get_codes() == ["invalid"]:
                message = gettext("Kubernetes does not know this unit. Write %(amount)s.")
                raise serializers.ValidationError(message % {"amount": f"{near[1]}{near[2]}i"}) from None
            raise

    def check(self, text: str, amount: Decimal) -> None:
        if not 10**6 <= amount < 2**60:
            self.fail("tiny" if 0 < amount < 10**6 else "invalid")


def requests_above_limits(values: Mapping[str, Any], *prefixes: str) -> dict[str, str]:
    """Errors by field, for pairs of fields named `<prefix>_request` and `<prefix>_limit`."""
    return {
        f"{prefix}_request": gettext("The request cannot be above the limit, %(limit)s.") % {"limit": limit}
        for prefix in prefixes
        if parse_quantity(values[f"{prefix}_request"]) > parse_quantity(limit := values[f"{prefix}_limit"])
    }


def findings_of(errors: Any, field: str = "") -> list[Finding]:
    """A schema's nested errors as findings."""
    if isinstance(errors, dict):
        steps = {key: f"[{key}]" if isinstance(key, int) else f".{key}" for key in errors} | {"non_field_errors": ""}
        paths = {key: f"{field}{step}".lstrip(".") for key, step in steps.items()}
        return [finding for key, inner in errors.items() for finding in findings_of(inner, paths[key])]
    if isinstance(errors, list):
        return [finding for inner in errors for finding in findings_of(inner, field)]
    return [Finding(code=getattr(errors, "code", None) or "invalid", field=field, message=str(errors))]


class FindingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    severity = serializers.ChoiceField([severity.value for severity in Severity])
    field = serializers.CharField()
    message = serializers.CharField()
    fix = serializers.CharField()
    object = serializers.CharField()
    line = serializers.IntegerField(allow_null=True)
    evidence = serializers.CharField()
    patch = serializers.ListField(
        child=serializers.DictField(), default=list, help_text="The fix as a JSON Patch to the object as it was sent."
    )


def flag(request: HttpRequest, name: str) -> bool:
    """A switch in the query string. A value that is neither yes nor no is refused, not taken for no."""
    try:
        return bool(serializers.BooleanField().run_validation(request.GET.get(name) or False))
    except serializers.ValidationError as error:
        raise Refused(findings_of(error.detail, name)) from None
