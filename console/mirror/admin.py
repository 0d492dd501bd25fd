from django.contrib import admin

from console.mirror.models import Lease, MirroredObject, Sync
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(MirroredObject)
class RowAdmin(ReadOnlyAdmin[MirroredObject]):
    list_display = ("name", "kind", "cluster", "namespace", "status", "created_at")
    list_filter = ["cluster", "kind"]
    search_fields = ["name", "namespace", "uid"]
    # Not the body: a spec's environment may hold secrets.
    details = ("uid", "labels", "summary")


@admin.register(Sync)
class SyncAdmin(ReadOnlyAdmin[Sync]):
    list_display = ("kind", "cluster", "state", "since", "message")
    list_filter = ["cluster", "state"]
    search_fields = ["kind", "message"]


@admin.register(Lease)
class LeaseAdmin(ReadOnlyAdmin[Lease]):
    list_display = ("cluster", "holder", "expires_at")
    list_filter = ["cluster"]
    search_fields = ["cluster__name", "holder"]
