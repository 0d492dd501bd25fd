"""The schemas of templates."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.forms.serializers import LabelField, Schema


def _description() -> serializers.CharField:
    return serializers.CharField(label=_("Description"), max_length=200, default="", allow_blank=True)


class SaveAsTemplate(Schema):
    template_name = LabelField(label=_("Template name"))
    template_description = _description()
    template_replace = serializers.BooleanField(label=_("Replace a template of this name"), default=False)


class NewTemplate(Schema):
    description = _description()
    manifests = serializers.CharField(trim_whitespace=False, help_text="YAML with a Ray object, and no Secret.")


class TemplateSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(help_text="What a new object's `template` takes.")
    kind = serializers.CharField()
    title = serializers.CharField()
    description = serializers.CharField()
    saved_by = serializers.CharField(help_text="Empty for a starter.")
    saved_at = serializers.DateTimeField(allow_null=True)


class TemplateDetailSerializer(TemplateSerializer):
    manifests = serializers.SerializerMethodField()

    def get_manifests(self, template: Any) -> str:
        return str(self.context["draft"].text)
