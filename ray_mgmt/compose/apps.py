from typing import TYPE_CHECKING

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from ray_mgmt.queries import RayObject


def _needs_mending(ray: "RayObject") -> bool:
    return ray.row.kind == "RayJob" and ray.row.status in {"failed", "stopped"}


class ComposeConfig(AppConfig):
    name = "ray_mgmt.compose"
    verbose_name = _("Templates")

    def ready(self) -> None:
        from console.web import navigation
        from ray_mgmt import parts
        from ray_mgmt.compose import supplies  # noqa: F401 (it declares its needs)

        navigation.register(navigation.Entry(_("Templates"), "layout-template", "ray-templates", order=29))
        parts.add("buttons", parts.Part("ray/compose/buttons.html", 10, _needs_mending))
        parts.add("menu", parts.Part("ray/compose/menu.html", 80))
