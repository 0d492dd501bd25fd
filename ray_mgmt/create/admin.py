from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from ray_mgmt.create.models import SavedTemplate, Upload


@admin.register(Upload)
class UploadAdmin(ReadOnlyAdmin[Upload]):
    list_display = ("digest", "cluster", "namespace", "file_count", "size", "uploaded_at")
    list_filter = ["cluster"]
    search_fields = ["digest", "namespace"]
    details = ("first_names", "left_out")


@admin.register(SavedTemplate)
class SavedTemplateAdmin(ReadOnlyAdmin[SavedTemplate]):
    list_display = ("name", "kind", "cluster", "namespace", "saved_by", "saved_at")
    list_filter = ["cluster", "kind"]
    search_fields = ["name", "namespace", "description", "saved_by"]
    details = ("description", "upload")
