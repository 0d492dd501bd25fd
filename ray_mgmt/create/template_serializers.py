"""The schemas of uploads and templates."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.forms.serializers import LabelField, Schema
from ray_mgmt.create.uploads.zip_names import ENCODINGS


def _description() -> serializers.CharField:
    return serializers.CharField(label=_("Description"), max_length=200, default="", allow_blank=True)


class NewUpload(Schema):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        label=_("Files, or one zip"),
        allow_empty=False,
        help_text=_("They become the job's working folder on every node. Up to 10 MiB zipped."),
    )
    name_encoding = serializers.ChoiceField(
        [("", _("As the zip states")), *ENCODINGS.items()],
        label=_("Encoding of the zip's names"),
        default="",
        allow_blank=True,
        help_text=_("For a zip that does not state it: the language of the Windows that made it."),
    )


class LeftOutSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(help_text="A file, or a folder with a slash at its end.")
    file_count = serializers.IntegerField()
    ignore_file = serializers.CharField(help_text="The one that lists it. Empty for what is always left out.")


class UploadSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="digest")
    size = serializers.IntegerField(help_text="In bytes, zipped.")
    file_count = serializers.IntegerField()
    left_out = LeftOutSerializer(many=True, help_text="The first 1,000 paths that were not stored.")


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


class NameSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
