from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class OverviewConfig(AppConfig):
    name = "ray_mgmt.overview"
    verbose_name = _("Overview")

    def ready(self) -> None:
        from console.web import panels
        from ray_mgmt.overview import actors, checklist  # noqa: F401 (the first registers itself)
        from ray_mgmt.overview.panel import panel

        panels.register("clusters", checklist.card)
        panels.register("addon", checklist.beside_kuberay)
        panels.register("overview", panel)
