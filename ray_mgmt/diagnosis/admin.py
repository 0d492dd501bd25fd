from django.contrib import admin

from console.web.pages.model_admin import ReadOnlyAdmin
from ray_mgmt.diagnosis.models import Diagnosis


@admin.register(Diagnosis)
class DiagnosisAdmin(ReadOnlyAdmin[Diagnosis]):
    """As a viewer sees it, since the evidence may quote a pod's environment."""

    list_display = ("uid", "cluster", "namespace", "is_final")
    list_filter = ["cluster", "is_final"]
    search_fields = ["uid", "namespace"]
    details = ("masked_causes",)
