"""The shapes of the add-on routes' requests and replies."""

from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers

from addons.catalog import CATALOG
from addons.lifecycle.actions import without_secrets
from addons.releases.desired_state import DesiredState
from addons.releases.models import Change
from addons.releases.settings_checks import misfit
from addons.releases.status import AddonState
from console.accounts.access import Access
from console.accounts.roles import Role
from console.mirror.serializers import RowSerializer
from console.web.forms.serializers import FindingSerializer, Schema


@extend_schema_field(
    PolymorphicProxySerializer("AddonSettings", [addon.settings for addon in CATALOG.values()], None, many=False)
)
class SettingsField(serializers.DictField):
    """Checked later, against the add-on's own schema and together with the settings in force."""


class AddonChange(Schema):
    version = serializers.CharField(
        default="",
        allow_blank=True,
        allow_null=True,
        help_text="The chart's. By default the installed or the newest one.",
    )
    preset = serializers.CharField(default="", help_text="Settings to start from: one of the add-on's `presets`.")
    settings = SettingsField(default=dict, help_text="What is left out stays as it is; null restores a default.")


class Rollback(Schema):
    revision = serializers.IntegerField(min_value=0, max_value=2**31 - 1, help_text="One from the add-on's history.")


def version_table(state: AddonState) -> list[dict[str, Any]]:
    return [
        {
            "version": version.number,
            "kubernetes": version.kubernetes,
            "changes": str(version.changes),
            "vendor_versions": version.vendor_versions,
            "misfit": misfit(state.addon, version, state.cluster.version),
        }
        for version in state.addon.versions
    ]


class VersionSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    kubernetes = serializers.CharField()
    changes = serializers.CharField()
    vendor_versions = serializers.CharField()
    misfit = serializers.CharField(help_text="Why it cannot be installed on this cluster; empty if it can.")


class AddonSerializer(serializers.Serializer[AddonState]):
    name = serializers.CharField(source="addon.name")
    status = serializers.CharField(
        help_text="not_installed, installing, running, degraded, upgrading, failed, uninstalling or unknown."
    )
    version = serializers.CharField(allow_null=True)
    default_version = serializers.CharField()
    versions = serializers.SerializerMethodField()
    presets = serializers.ListField(source="addon.presets", child=serializers.CharField())
    settings = SettingsField(help_text="Empty until a release made by hand is adopted. Only operators see raw values.")
    stand_in = serializers.BooleanField(help_text="Whether the chart is the sandbox's stand-in.")
    foreign = serializers.BooleanField(help_text="Whether it was installed by other means than the console.")
    vendor = serializers.CharField(help_text="CCE or ACK, if their add-on center looks after it.")
    adoptable = serializers.BooleanField()
    operation = serializers.UUIDField(source="operation.pk", allow_null=True, help_text="The current or last one.")
    findings = FindingSerializer(many=True)
    components = RowSerializer(many=True)
    pods = RowSerializer(many=True)
    events = RowSerializer(many=True)

    @extend_schema_field(VersionSerializer(many=True))
    def get_versions(self, state: AddonState) -> list[dict[str, Any]]:
        return version_table(state)

    def to_representation(self, instance: AddonState) -> dict[str, Any]:
        data = super().to_representation(instance)
        if not Access.of(self.context["request"]).can(Role.OPERATOR, instance.cluster):
            data["settings"] = without_secrets(data["settings"])
        if data["foreign"]:
            data["settings"] = {}
        return data


class SettingChangeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    before = serializers.JSONField()
    after = serializers.JSONField()


class ObjectChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField(help_text="create, change or delete.")
    object = serializers.CharField()
    restarts = serializers.BooleanField()
    diff = serializers.ListField(child=serializers.CharField())


class DriftSerializer(serializers.Serializer[Any]):
    object = serializers.CharField()
    missing = serializers.BooleanField()
    diff = serializers.ListField(child=serializers.CharField(), help_text="From the cluster's state to the release's.")


class DriftReportSerializer(serializers.Serializer[Any]):
    drift = DriftSerializer(many=True)


class PlanSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    findings = FindingSerializer(many=True)
    settings = SettingChangeSerializer(many=True)
    objects = ObjectChangeSerializer(many=True)
    restarts = serializers.ListField(child=serializers.CharField())
    lost_edits = DriftSerializer(many=True)


class RemovalSerializer(serializers.Serializer[Any]):
    workloads = serializers.ListField(child=serializers.CharField(), help_text="These must be deleted first.")
    companions = serializers.ListField(
        source="dependent_objects",
        child=serializers.CharField(),
        help_text="The ConfigMaps and Services that only they need, which go with them.",
    )
    findings = FindingSerializer(many=True)
    objects = serializers.ListField(child=serializers.CharField())
    custom_objects = serializers.DictField(child=serializers.IntegerField(), help_text="Counts, by CRD.")


class ChangeSerializer(serializers.ModelSerializer[Change]):
    requested_by = serializers.CharField(source="operation.requested_by")
    at = serializers.DateTimeField(source="operation.created_at")
    overrides = serializers.SerializerMethodField()

    class Meta:
        model = Change
        fields = ["revision", "version", "overrides", "operation", "requested_by", "at"]

    def get_overrides(self, change: Change) -> dict[str, Any]:
        desired = DesiredState.stored(CATALOG[change.installation.addon], change.version, change.overrides)
        return without_secrets(desired.overrides)
