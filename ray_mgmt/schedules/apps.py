from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class SchedulesConfig(AppConfig):
    name = "ray_mgmt.schedules"
    verbose_name = _("Schedules")

    def ready(self) -> None:
        from console.clusters.removal import ON_REMOVAL
        from console.web import navigation
        from ray_mgmt import parts
        from ray_mgmt.changes import idle
        from ray_mgmt.schedules.queries import runs_on, schedule_behind
        from ray_mgmt.schedules.removal import pause_all

        navigation.register(navigation.Entry(_("Schedules"), "calendar-clock", "schedules", 23))
        parts.add("menu", parts.Part("ray/schedules/menu.html", 20, lambda ray: ray.row.kind == "RayJob"))
        parts.add("cards", parts.Part("ray/schedules/origin.html", 5, schedule_behind))
        idle.EXPECTED.append(runs_on)
        ON_REMOVAL.append(pause_all)
