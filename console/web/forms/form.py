"""Rendering and validating an HTML form from a REST framework serializer."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict
from rest_framework import serializers
from rest_framework.fields import empty

from console.core.findings import Finding, has_error
from console.core.messages import gettext as _
from console.core.problems import Conflict, Forbidden, Refused, Stale, Unavailable
from console.web.forms.serializers import FileTextField, NamesField, Schema, YamlTextField, findings_of, text_of

S = TypeVar("S", bound=Schema)


@dataclass(frozen=True)
class Input:
    """One field, ready for `forms/field.html`."""

    name: str
    field: serializers.Field[Any, Any, Any, Any]
    widget: str
    value: Any
    choices: list[tuple[str, Any]]
    findings: list[Finding]
    id_prefix: str = "id_"

    @classmethod
    def of(
        cls,
        name: str,
        field: serializers.Field[Any, Any, Any, Any],
        value: Any,
        findings: list[Finding],
        offered: list[tuple[str, Any]] | None = None,
    ) -> Self:
        choices = offered or [(str(key), label) for key, label in getattr(field, "choices", {}).items()]
        return cls(name, field, "select" if choices else _widget(field), value, choices, findings)

    @property
    def shown(self) -> Any:
        """The value as a reader should see it."""
        if isinstance(self.value, bool):
            return _("Yes") if self.value else _("No")
        if isinstance(self.value, dict):
            return ", ".join(f"{name}={str(on).lower()}" for name, on in self.value.items())
        return dict(self.choices).get(self.value, self.value) if self.choices else self.value

    @property
    def invalid(self) -> bool:
        return has_error(self.findings)


class Refusable:
    """Collects the findings of an action that was refused, for the page to show."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.refused = False

    def refuse(self, findings: Iterable[Finding]) -> None:
        self.findings += findings
        self.refused = True

    @contextmanager
    def showing_problems(self) -> Iterator[None]:
        """If the action inside is refused, the view goes on to show the form again."""
        try:
            yield
        except Refused as refusal:
            self.refuse(refusal.findings)
        except serializers.ValidationError as error:
            self.refuse(findings_of(error.detail))
        except Stale as problem:
            fix = _("Open this page again to see it as it is now.")
            self.refuse([Finding(code=problem.code, message=str(problem), fix=fix)])
        except (Conflict, Forbidden, Unavailable) as problem:
            self.refuse([Finding(code=problem.code, message=str(problem))])


class Form(Refusable, Generic[S]):
    """Keeps what was typed, and puts each finding beside its field. Templates reach a field as `form.name`."""

    def __init__(
        self,
        request: HttpRequest | None,
        schema: type[S],
        initial: Mapping[str, Any] | None = None,
        *,
        revision: object = "",
    ) -> None:
        super().__init__()
        self.revision = request.POST.get("revision", "") if request and request.method == "POST" else str(revision)
        """The revision that the user began to edit. `forms/revision.html` posts it back, for the action to check."""
        self._initial = initial or {}
        self._choices: dict[str, list[tuple[str, Any]]] = {}
        self._posted: MultiValueDict[str, Any] | None = None
        if request and request.method == "POST":
            self._posted = request.POST.copy()
            self._posted.update(request.FILES)  # type: ignore[arg-type]  # DRF takes files in the same mapping
        self.schema = schema() if self._posted is None else schema(data=self._posted)
        self.id_prefix = "id_"
        """The prefix of its inputs' IDs. Give each further form on a page another."""

    def is_valid(self) -> bool:
        if self._posted is not None and not self.schema.is_valid():
            self.refuse(findings_of(self.schema.errors))
        return self._posted is not None and not self.refused

    @property
    def cleaned(self) -> dict[str, Any]:
        return dict(self.schema.validated_data)

    def offer(self, name: str, choices: Iterable[str | tuple[str, Any]]) -> None:
        """Shows a text field as a list to choose from."""
        self._choices[name] = [(choice, choice) if isinstance(choice, str) else choice for choice in choices]

    @property
    def general_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if _input_name(finding) not in self.schema.fields]

    def __getitem__(self, name: str) -> Input:
        findings = [finding for finding in self.findings if _input_name(finding) == name]
        made = Input.of(name, self.schema.fields[name], self._value(name), findings, self._choices.get(name))
        return replace(made, id_prefix=self.id_prefix)

    def _value(self, name: str) -> Any:
        field = self.schema.fields[name]
        if self._posted is None:
            value = self._initial.get(name, "" if field.default is empty else field.get_default())
            return field.as_text(value) if isinstance(field, YamlTextField) else value
        if field.style.get("secret"):
            return ""
        # A browser forgets the chosen file when the page comes back, so its text takes the file's place.
        if upload := self._posted.get(f"{name}_file"):
            with suppress(serializers.ValidationError):
                return text_of(upload)
        if field.style.get("widget") == "switches":
            return {key: self._posted.get(f"{name}.{key}") == "true" for key in self._initial[name]}
        value = self._posted.get(name, "")
        return value == "true" if isinstance(field, serializers.BooleanField) else value


def _input_name(finding: Finding) -> str:
    """A finding about `tolerations[0].key` is shown beside `tolerations`."""
    return re.split(r"[.\[]", finding.field)[0]


def _widget(field: serializers.Field[Any, Any, Any, Any]) -> str:
    match field:
        case _ if "widget" in field.style:
            return str(field.style["widget"])
        case serializers.ListField(child=serializers.FileField()):
            return "files"
        case NamesField():
            return "text"
        case serializers.BooleanField():
            return "switch"
        case serializers.IntegerField():
            return "number"
        case FileTextField():
            return "file-text"
        case serializers.DictField() | serializers.ListField():
            return "textarea"
        case _:
            return "text"
