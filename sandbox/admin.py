from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from sandbox.models import Build, Sandbox


@admin.register(Sandbox)
class SandboxAdmin(ReadOnlyAdmin[Sandbox]):
    list_display = ["state", "step", "message", "cluster", "heard_at"]
    list_filter = ["state"]
    search_fields = ["message"]


@admin.register(Build)
class BuildAdmin(ReadOnlyAdmin[Build]):
    list_display = ["chart", "version", "state", "message", "changed_at"]
    list_filter = ["state"]
    search_fields = ["chart", "version", "message"]
    details = ("stand_in_chart",)
