from django.contrib import admin

from console.idempotency.models import UsedKey
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(UsedKey)
class UsedKeyAdmin(ReadOnlyAdmin[UsedKey]):
    """Not the kept reply, which may hold a new token."""

    list_display = ("key", "user", "path", "status", "used_at")
    list_filter = ["user", "status"]
    search_fields = ["key", "path", "user__username"]
    details = ("operation_id",)
