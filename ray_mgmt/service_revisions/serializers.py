from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.forms.serializers import FileTextField, Schema
from ray_mgmt.create.serializers import check_script_size, import_path_field, upload_field


class ServiceRollback(Schema):
    requeue = serializers.BooleanField(
        default=False,
        label=_("Stop it, and queue it again"),
        help_text=_("Kueue admits one Ray cluster for a service, so one in a queue cannot be updated while it serves."),
    )


class CodeFields(ServiceRollback):
    script = FileTextField(label=_("Python script"), required=False, allow_blank=True, help_text=_("Up to 1 MB."))
    upload = upload_field()
    import_path = import_path_field(allow_blank=True)
    use_requirements = serializers.BooleanField(
        default=True, label=_("Install the upload's requirements.txt, unless I list requirements")
    )

    def validate_script(self, script: str) -> str:
        check_script_size(script)
        return script


class NewCode(CodeFields):
    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("script", "").strip()) == bool(attrs.get("upload")):
            raise serializers.ValidationError({"script": _("Give either a script or an upload.")})
        return attrs


class CodeSerializer(serializers.Serializer[Any]):
    script = serializers.CharField(help_text="Empty if its code is not one script.")
    upload = serializers.CharField(source="mounted.upload")
    import_path = serializers.CharField()


class Comparing(Schema):
    against = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="The revision to compare with. By default the one before.",
    )
