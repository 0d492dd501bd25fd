from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AckConfig(AppConfig):
    name = "addons.ack"
    verbose_name = _("ACK migrations")

    def ready(self) -> None:
        from addons.ack import actions
        from console.operations import procedures

        procedures.register(actions.RECREATE)
