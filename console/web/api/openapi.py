"""The parts of the OpenAPI description that all routes share: tags, errors, ETags and idempotency keys."""

from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers

from console.core.names import IDEMPOTENCY_HEADER, IDEMPOTENCY_KEY_PATTERN
from console.web.api.etags import IF_MATCH
from console.web.forms.serializers import FindingSerializer

_KEY = OpenApiParameter(
    IDEMPOTENCY_HEADER,
    location="header",
    pattern=IDEMPOTENCY_KEY_PATTERN,
    description="For 24 hours, a retry with the same key changes nothing and gets the first reply.",
)
# By the first part of a route that is one of these. Most routes lie under a cluster, which would be one long list.
_TAGS = {
    "addons": "Add-ons",
    "chart-sources": "Add-ons",
    "colocation": "Colocation",
    "reclaimed-room": "Colocation",
    "profiling": "Profiling",
    "rayclusters": "Ray clusters",
    "rayjobs": "Ray jobs",
    "runs": "Ray jobs",
    "rayservices": "Ray services",
    "schedules": "Schedules",
    **dict.fromkeys(
        ["manifests", "templates", "uploads", "secrets", "configmaps", "persistentvolumeclaims"], "Manifests and code"
    ),
}


class ErrorDetailSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField()
    attr = serializers.CharField(allow_null=True, help_text="The field, parameter or header at fault.")


class ErrorSerializer(serializers.Serializer[Any]):
    type = serializers.CharField(help_text="validation_error, client_error or server_error.")
    errors = ErrorDetailSerializer(many=True)  # type: ignore[assignment]  # DRF moves fields out of the class
    findings = FindingSerializer(many=True, required=False, help_text="With a 400.")


class AutoSchema(openapi.AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        return [_KEY] if self.method == "POST" else []

    def get_operation_id(self) -> str:
        """The library leaves parameters out, and would give one group the same name as them all."""
        name = super().get_operation_id()
        return name.replace("_groups_", "_group_") if "{group}" in self.path else name

    def get_tags(self) -> list[str]:
        parts = self._tokenize_path()
        return [next((_TAGS[part] for part in parts if part in _TAGS), parts[0].replace("-", " ").capitalize())]

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        error = OpenApiResponse(ErrorSerializer, "An error.")
        body = self._get_response_for_code(error, "default", ["application/json"], direction)  # type: ignore[no-untyped-call]  # untyped in the library
        return super()._get_response_bodies(direction) | {"default": body}


def add_etags(result: dict[str, Any], **_context: object) -> dict[str, Any]:
    """Where an edit takes If-Match, the GET beside it gives the tag."""
    for verbs in result["paths"].values():
        names = {parameter["name"] for verb in verbs.values() for parameter in verb.get("parameters", [])}
        if IF_MATCH.name in names and "get" in verbs:
            header = {"schema": {"type": "string"}, "description": "To send as If-Match with an edit."}
            verbs["get"]["responses"]["200"].setdefault("headers", {})["ETag"] = header
    return result


def loosen_unions(result: dict[str, Any], **_context: object) -> dict[str, Any]:
    """`oneOf` forbids a value that fits two kinds, as add-ons' settings do when nothing in them tells which."""
    for schema in result["components"]["schemas"].values():
        if "oneOf" in schema and "discriminator" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
    return result
