from django.contrib import admin

from console.operations.models import OPERATION_TEXTS, LogLine, Operation
from console.web.pages.model_admin import LongAdmin, ReadOnlyAdmin


class LogInline(admin.TabularInline[LogLine, Operation]):
    model = LogLine


@admin.register(Operation)
class OperationAdmin(LongAdmin[Operation]):
    text_index = OPERATION_TEXTS
    list_display = ("title", "state", "cluster_name", "namespace", "requested_by", "created_at")
    list_filter = ["state", "kind", "cluster_name"]
    search_fields = ["title", "target", "message", "requested_by"]
    details = ("kind", "target", "message", "steps", "takeovers", "started_at", "finished_at")
    inlines = [LogInline]


@admin.register(LogLine)
class LogLineAdmin(ReadOnlyAdmin[LogLine]):
    list_display = ("at", "operation", "text")
    list_filter = ["operation__kind", "operation__cluster_name"]
    search_fields = ["text", "operation__title"]
