from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class OverviewConfig(AppConfig):
    name = "ray_mgmt.overview"
    verbose_name = _("Overview")

    def ready(self) -> None:
        from console.kube import kinds
        from console.mirror.followers import follow
        from console.operations import procedures
        from console.web.pages import panels
        from ray_mgmt.overview import actors, checklist, metrics
        from ray_mgmt.overview.views import panel

        procedures.register(metrics.SWITCH)
        metrics.watch_kinds()
        follow(actors.watch_for_actors, after=[kinds.RAY_CLUSTER, kinds.POD])
        panels.register("clusters", checklist.card)
        panels.register("addon", checklist.card_on_kuberay_page)
        panels.register("overview", panel)
