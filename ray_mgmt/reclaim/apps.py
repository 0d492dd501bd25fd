from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReclaimConfig(AppConfig):
    name = "ray_mgmt.reclaim"
    verbose_name = _("Reclaimed capacity")

    def ready(self) -> None:
        from colocation.workloads.registry import SOURCES
        from console.kube import kinds
        from console.mirror.followers import follow
        from console.operations import procedures
        from ray_mgmt.objects import page_sections
        from ray_mgmt.reclaim import groups, repair, report

        procedures.register(repair.REPAIR_PROFILE, repair.REPAIR_OBJECT)
        repair.extend_mirror()
        follow(repair.keep_repairing, after=[kinds.RAY_CLUSTER, kinds.POD])
        SOURCES.append(groups.SOURCE)
        page_sections.add("cards", page_sections.Section("ray/reclaim/card.html", 15, report.report_on))
