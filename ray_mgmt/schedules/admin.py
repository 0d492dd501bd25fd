from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from ray_mgmt.schedules.models import Schedule, Tick


@admin.register(Schedule)
class ScheduleAdmin(ReadOnlyAdmin[Schedule]):
    list_display = ("name", "cluster", "namespace", "cron", "paused", "owner", "next_at")
    list_filter = ["cluster", "paused"]
    search_fields = ["name", "namespace", "owner__username"]
    details = ("time_zone", "overlap", "late_minutes", "keep", "ray_cluster", "problem", "created_at")


@admin.register(Tick)
class TickAdmin(ReadOnlyAdmin[Tick]):
    list_display = ("schedule", "due_at", "state", "job", "requested_by")
    list_filter = ["state", "schedule__cluster"]
    search_fields = ["schedule__name", "job", "message"]
    details = ("message", "operation")
