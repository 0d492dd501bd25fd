from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LeftoversConfig(AppConfig):
    name = "addons.leftovers"
    verbose_name = _("Leftovers")

    def ready(self) -> None:
        from addons.leftovers import clearing
        from console.operations import procedures

        procedures.register(clearing.CLEAR)
