from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from console.kube import kinds


class DashboardConfig(AppConfig):
    name = "ray_mgmt.dashboard"
    verbose_name = _("Ray Dashboard")

    def ready(self) -> None:
        from console.accounts.roles import Role
        from console.operations import procedures
        from ray_mgmt.dashboard import exposing
        from ray_mgmt.dashboard.node_ports import exposure_card
        from ray_mgmt.objects import page_sections
        from ray_mgmt.objects.queries import RayObject

        def may_submit(ray: RayObject) -> bool:
            return ray.row.kind == kinds.RAY_CLUSTER.name and ray.may_change

        def may_expose(ray: RayObject) -> bool:
            return ray.ray_cluster is not None and ray.access.can(Role.OPERATOR, ray.cluster)

        procedures.register(exposing.EXPOSE, exposing.UNEXPOSE)
        page_sections.add("cards", page_sections.Section("ray/dashboard/node_ports.html", 5, exposure_card))
        page_sections.add("cards", page_sections.Section("ray/dashboard/address.html", 80, may_submit))
        page_sections.add("menu", page_sections.Section("ray/dashboard/menu.html", 80, may_expose))
