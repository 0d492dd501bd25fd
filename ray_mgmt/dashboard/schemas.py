from typing import Any

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.schemas import Schema


class NewNodePort(Schema):
    node_port = serializers.IntegerField(
        label=_("Node port"),
        required=False,
        allow_null=True,
        min_value=1,
        max_value=65535,
        help_text=_("Leave it empty to get a free one. Most clusters allow 30000 to 32767."),
    )
    open_without_token = serializers.CharField(
        label=_("Type the Ray cluster's name to open it without a token"),
        required=False,
        allow_blank=True,
        help_text=_("Needed only if it asks for no token."),
    )


class NodePortSerializer(serializers.Serializer[Any]):
    service = serializers.CharField()
    node_port = serializers.IntegerField()
    url = serializers.CharField(allow_null=True, help_text="Null for viewers, and when no node has an address.")
    removable = serializers.BooleanField(help_text="False for the head's own Service, which KubeRay keeps up.")


class ExposureSerializer(serializers.Serializer[Any]):
    node_ports = NodePortSerializer(many=True)
    outside_address = serializers.BooleanField(help_text="Whether any node has an external IP.")
    has_token = serializers.BooleanField(help_text="If not, anyone who reaches a node port can run code.")
