"""The shapes of the Ray routes' replies."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.mirror.models import Row
from console.mirror.schemas import FreshnessSerializer, RowSerializer
from console.operations.schemas import OperationSerializer
from console.web.replies import shape
from console.web.schemas import FindingSerializer
from ray_mgmt.family import Family
from ray_mgmt.isolation.protection import Protection, protection_of


class WorkloadRowSerializer(RowSerializer):
    findings = serializers.SerializerMethodField(help_text="What is wrong with it, the gravest first.")

    class Meta(RowSerializer.Meta):
        fields = [*RowSerializer.Meta.fields, "findings"]

    @extend_schema_field(FindingSerializer(many=True))
    def get_findings(self, row: Row) -> Any:
        return FindingSerializer(self.context["findings"].get(row.uid, []), many=True).data


class RayObjectSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(source="row.kind")
    namespace = serializers.CharField(source="row.namespace")
    name = serializers.CharField(source="row.name")
    uid = serializers.CharField(source="row.uid")
    status = serializers.CharField(source="row.status")
    created_at = serializers.DateTimeField(source="row.created_at")
    summary = serializers.DictField(source="row.summary")
    findings = FindingSerializer(many=True)
    pods = RowSerializer(many=True)
    services = RowSerializer(many=True)
    events = RowSerializer(many=True)
    manifest = serializers.DictField(help_text="Literal environment values are masked for viewers.")
    freshness = FreshnessSerializer()
    protection = serializers.SerializerMethodField(help_text="What keeps others out of its Ray cluster, if it has one.")

    @extend_schema_field(shape(Protection)(allow_null=True))
    def get_protection(self, ray: Family) -> Any:
        return shape(Protection)(found).data if (found := protection_of(ray)) else None


class DryRunSerializer(serializers.Serializer[Any]):
    findings = FindingSerializer(many=True)
    namespace = serializers.CharField()
    kuberay = serializers.CharField(help_text="The version whose rules were applied.")
    objects = serializers.ListField(source="manifests", child=serializers.CharField(), help_text="In creation order.")


class FormDryRunSerializer(DryRunSerializer):
    yaml = serializers.CharField(help_text="What the fields come to, for `manifests/` or to save as a template.")


class CreationSerializer(OperationSerializer):
    findings = FindingSerializer(many=True)

    class Meta(OperationSerializer.Meta):
        fields = [*OperationSerializer.Meta.fields, "findings"]


class CompanionSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField()
    name = serializers.CharField()
    goes = serializers.BooleanField(help_text="Whether it is deleted by default.")
    in_use = serializers.BooleanField(help_text="If so, it is never deleted.")
    reason = serializers.CharField()


class DeletionPlanSerializer(serializers.Serializer[Any]):
    uid = serializers.CharField()
    ray_clusters = serializers.ListField(child=serializers.CharField())
    services = serializers.ListField(child=serializers.CharField(), help_text="The operator's own, which always go.")
    companions = CompanionSerializer(many=True)
    unfinished_jobs = serializers.ListField(child=serializers.CharField(), help_text="On the Ray clusters that go.")


class LinkSerializer(serializers.Serializer[Any]):
    url = serializers.CharField()
