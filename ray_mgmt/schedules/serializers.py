from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.forms.serializers import FileTextField, FindingSerializer, LabelField, Schema
from ray_mgmt.schedules.cron import Cron, time_zones
from ray_mgmt.schedules.models import LONGEST_NAME, Overlap, Schedule


class ScheduleSettings(Schema):
    cron = serializers.CharField(
        label=_("When"),
        max_length=200,
        style={"placeholder": "30 2 * * 1-5"},
        help_text=_("As in cron: minute, hour, day, month and weekday. Or @daily."),
    )
    time_zone = serializers.CharField(label=_("Time zone"), default="UTC")
    overlap = serializers.ChoiceField(
        Overlap.choices, label=_("If the last run has not ended"), default=Overlap.SKIP.value
    )
    late_minutes = serializers.IntegerField(
        label=_("Minutes that a run may start late"),
        default=60,
        min_value=1,
        max_value=7 * 24 * 60,
        help_text=_("After an outage only the latest run is made up, and only within this time."),
    )
    keep = serializers.IntegerField(
        label=_("Finished jobs to keep"),
        default=5,
        min_value=1,
        max_value=100,
        help_text=_("Older ones are deleted from the cluster. The history keeps their logs."),
    )
    manifests = FileTextField(
        label=_("Job"),
        required=False,
        help_text=_("One RayJob, and the ConfigMaps that hold its code. Each run gets a name of its own."),
    )

    def validate_cron(self, expression: str) -> str:
        expression = " ".join(expression.split())
        if problem := Cron(expression).problem(timezone.now()):
            raise serializers.ValidationError(problem)
        return expression

    def validate_time_zone(self, name: str) -> str:
        if found := next((zone for zone in time_zones() if zone.lower() == name.lower()), None):
            return found
        raise serializers.ValidationError(_("Name a time zone as the IANA does, such as Asia/Shanghai or UTC."))


class NewSchedule(ScheduleSettings):
    name = serializers.RegexField(
        r"\A[a-z]([-a-z0-9]*[a-z0-9])?\Z",
        label=_("Name"),
        max_length=LONGEST_NAME,
        style={"placeholder": "nightly-training"},
        error_messages={
            "invalid": _("Use lower-case letters, digits and hyphens, from a letter to a letter or digit.")
        },
    )
    namespace = LabelField(label=_("Namespace"), default="default")
    job = serializers.CharField(
        required=False, help_text="A RayJob in the namespace, to copy with its code. Or give `manifests`."
    )
    paused = serializers.BooleanField(default=False)


class ScheduleChange(ScheduleSettings):
    paused = serializers.BooleanField(required=False)


class TickSerializer(serializers.Serializer[Any]):
    due_at = serializers.DateTimeField()
    requested_by = serializers.CharField(help_text="Empty unless someone asked for this run.")
    state = serializers.CharField(help_text="waiting, started, skipped, missed or failed.")
    message = serializers.CharField()
    job = serializers.CharField()
    job_status = serializers.CharField(allow_null=True, help_text="Null once the job is gone.")
    operation = serializers.UUIDField(allow_null=True)


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    owner = serializers.CharField(source="owner.username", allow_null=True)
    last = TickSerializer(allow_null=True)

    class Meta:
        model = Schedule
        fields = [
            "namespace", "name", "cron", "time_zone", "overlap", "late_minutes", "keep", "paused", "problem", "owner",
            "revision", "created_at", "next_at", "last",
        ]  # fmt: skip


class ScheduleDetailSerializer(ScheduleSerializer):
    manifests = serializers.CharField(help_text="Without uploaded code. Viewers get the job alone, masked.")
    findings = FindingSerializer(many=True, help_text="Pre-flight's warnings, in the reply to a change.")

    class Meta(ScheduleSerializer.Meta):
        fields = [*ScheduleSerializer.Meta.fields, "manifests", "findings"]
