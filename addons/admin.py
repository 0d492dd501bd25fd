from django.contrib import admin

from addons.releases.models import Change, ChartSource, Installation
from console.web.pages.model_admin import ReadOnlyAdmin


@admin.register(Installation)
class InstallationAdmin(ReadOnlyAdmin[Installation]):
    list_display = ("addon", "cluster", "version", "namespace", "release", "release_namespace", "origin")
    list_filter = ["addon", "cluster"]
    search_fields = ["addon", "namespace", "version"]


@admin.register(Change)
class ChangeAdmin(ReadOnlyAdmin[Change]):
    list_display = ("installation", "revision", "version", "operation")
    list_filter = ["installation__addon", "installation__cluster"]
    search_fields = ["version", "operation__requested_by"]


@admin.register(ChartSource)
class ChartSourceAdmin(ReadOnlyAdmin[ChartSource]):
    list_display = ("addon", "location", "username")
    list_filter = ["addon"]
    search_fields = ["addon", "location"]
