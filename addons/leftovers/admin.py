from django.contrib import admin

from addons.leftovers.models import Copy
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(Copy)
class CopyAdmin(ReadOnlyAdmin[Copy]):
    list_display = ("addon", "cluster", "operation", "created_at", "count", "size")
    list_filter = ["addon", "cluster"]
    search_fields = ["addon", "operation__requested_by"]
    details = ("has_definitions",)
