from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReclaimConfig(AppConfig):
    name = "ray_mgmt.reclaim"
    verbose_name = _("Reclaimed capacity")

    def ready(self) -> None:
        from ray_mgmt import parts
        from ray_mgmt.reclaim import groups, report, upkeep  # noqa: F401 (these imports register things)

        parts.add("cards", parts.Part("ray/reclaim/card.html", 15, report.report_on))
