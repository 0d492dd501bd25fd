from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TerminalConfig(AppConfig):
    name = "ray_mgmt.terminal"
    verbose_name = _("Terminal")

    def ready(self) -> None:
        from ray_mgmt.objects import page_sections

        page_sections.add_tab(page_sections.Tab("terminal", _("Terminal"), 40, shown=lambda ray: ray.may_change))
