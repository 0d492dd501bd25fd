from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from ray_mgmt.overview.models import ClusterWithActors


@admin.register(ClusterWithActors)
class ClusterWithActorsAdmin(ReadOnlyAdmin[ClusterWithActors]):
    list_display = ("uid", "cluster")
    list_filter = ["cluster"]
    search_fields = ["uid"]
