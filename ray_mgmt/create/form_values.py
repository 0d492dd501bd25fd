"""A draft's values as the text of a form's inputs, and what someone changed in that text."""

import re
from collections.abc import Mapping
from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from console.web.forms.serializers import Schema, YamlTextField
from ray_mgmt.create.drafts.edit import Values
from ray_mgmt.create.drafts.groups import NEW_GROUP

Fields = Mapping[str, serializers.Field[Any, Any, Any, Any]]
Typed = dict[str, Any]
"""Text, a switch's position, or rows of the same."""

GROUPS = "worker_groups"


def row_fields(field: serializers.Field[Any, Any, Any, Any]) -> Fields | None:
    """The fields of one row, if the form shows this list as rows of inputs."""
    child = getattr(field, "child", None)
    return child.fields if isinstance(child, Schema) else None


def as_typed(fields: Fields, values: Mapping[str, Any]) -> Typed:
    typed: Typed = {"origin": values["origin"]} if "origin" in values else {}
    for name in fields.keys() & values.keys():
        field, value = fields[name], values[name]
        if inner := row_fields(field):
            typed[name] = [as_typed(inner, row) for row in value]
        elif isinstance(field, YamlTextField):
            typed[name] = field.as_text(value)
        elif isinstance(field, serializers.BooleanField) and value is None:
            typed[name] = field.initial
        else:
            typed[name] = value if isinstance(value, bool) else "" if value is None else str(value)
    return typed


def blank_row(name: str, fields: Fields) -> Typed:
    if name == GROUPS:
        return as_typed(fields, NEW_GROUP | {"origin": None})
    return {key: False if isinstance(field, serializers.BooleanField) else "" for key, field in fields.items()}


def posted(fields: Fields, shown: Typed, post: QueryDict, prefix: str = "") -> Typed:
    """The submitted values. An input that the browser did not send keeps the value that was shown."""
    typed = dict(shown)
    for name in (name for name in fields.keys() & shown.keys() if prefix + name in post):
        if inner := row_fields(fields[name]):
            typed[name] = _posted_rows(name, inner, shown[name], post, prefix + name)
        else:
            # A browser sends a box's line ends as CRLF, and a shell would take the CR for part of the command.
            text = str(post[prefix + name]).replace("\r\n", "\n")
            typed[name] = text == "true" if isinstance(shown[name], bool) else text
    return typed


def differences(fields: Fields, shown: Typed, typed: Typed) -> Values:
    """The changed values, in the shape that the API takes. Each worker group lists only its own changes."""
    changes: Values = {}
    for name in (name for name in fields if name in typed):
        field, value = fields[name], typed[name]
        if name == GROUPS and (inner := row_fields(field)):
            changes[name] = [differences(inner, _origin(name, inner, shown[name], row["origin"]), row) for row in value]
        elif not same(field, shown[name], value):
            changes[name] = None if value == "" and field.allow_null else value
    return changes


def same(field: serializers.Field[Any, Any, Any, Any], shown: Any, typed: Any) -> bool:
    """A browser rewrites the line ends of a box, and drops those of a single line."""
    if not (isinstance(shown, str) and isinstance(typed, str)):
        return bool(shown == typed)
    is_box = isinstance(field, YamlTextField) or "widget" in field.style
    first, second = (re.sub(r"\r\n?|\n", "\n" if is_box else "", text) for text in (shown, typed))
    return first == second


def _posted_rows(name: str, fields: Fields, shown: list[Typed], post: QueryDict, path: str) -> list[Typed]:
    found = (re.match(rf"{re.escape(path)}\[([0-9]{{1,9}})\]\.", key) for key in post)
    rows = []
    for index in sorted({int(match[1]) for match in found if match}):
        prefix = f"{path}[{index}]."
        origin = next(
            (row.get("origin") for row in shown if post.get(f"{prefix}origin") == str(row.get("origin"))), None
        )
        rows.append(posted(fields, _origin(name, fields, shown, origin), post, prefix))
    # A row that was added and then left empty says nothing.
    return [row for row in rows if name == GROUPS or any(row.values())]


def _origin(name: str, fields: Fields, shown: list[Typed], origin: int | None) -> Typed:
    return blank_row(name, fields) if origin is None else shown[origin]
