from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from ray_mgmt.changes.models import IdleRule, PodOrigin


@admin.register(PodOrigin)
class PodOriginAdmin(ReadOnlyAdmin[PodOrigin]):
    list_display = ("uid", "cluster", "namespace", "witnessed")
    list_filter = ["cluster", "witnessed"]
    search_fields = ["uid", "namespace"]


@admin.register(IdleRule)
class IdleRuleAdmin(ReadOnlyAdmin[IdleRule]):
    list_display = ("uid", "cluster", "minutes", "seen", "idle_since", "suspended_at")
    list_filter = ["cluster", "seen"]
    search_fields = ["uid"]
    details = ("checked_at",)
