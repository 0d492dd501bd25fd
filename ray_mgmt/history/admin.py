from django.contrib import admin

from console.web.pages.model_admin import LongAdmin, ReadOnlyAdmin
from ray_mgmt.history.models import RUN_TEXTS, Archive, Chunk, JobRun


class ArchiveInline(admin.TabularInline[Archive, JobRun]):
    model = Archive
    fields = ["name", "state", "reason", "received", "stored"]


@admin.register(JobRun)
class JobRunAdmin(LongAdmin[JobRun]):
    text_index = RUN_TEXTS
    list_display = ("name", "status", "cluster", "namespace", "origin", "submitter", "started_at", "ended_at")
    list_filter = ["status", "origin", "cluster"]
    search_fields = ["name", "job_id", "entrypoint", "submitter"]
    ordering = ["-started_at"]
    details = ("attempt", "job_id", "ray_cluster", "entrypoint", "message")
    inlines = [ArchiveInline]


@admin.register(Archive)
class ArchiveAdmin(ReadOnlyAdmin[Archive]):
    list_display = ("name", "run", "state", "reason", "received", "stored", "changed_at")
    list_filter = ["state", "reason", "run__cluster"]
    search_fields = ["name", "run__name", "run__namespace"]
    details = ("detail", "omitted", "limit")


@admin.register(Chunk)
class ChunkAdmin(ReadOnlyAdmin[Chunk]):
    """Not its text: jobs print secrets."""

    list_display = ("archive", "start", "end", "lines", "stored")
    list_filter = ["archive__run__cluster"]
    search_fields = ["archive__name", "archive__run__name"]
