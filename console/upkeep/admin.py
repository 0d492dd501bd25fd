from django.contrib import admin

from console.upkeep.models import Process
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(Process)
class ProcessAdmin(ReadOnlyAdmin[Process]):
    list_display = ("name", "role", "release", "started_at", "seen_at")
    list_filter = ["role", "release"]
    search_fields = ["name"]
