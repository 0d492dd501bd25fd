from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ChangesConfig(AppConfig):
    name = "ray_mgmt.changes"
    verbose_name = _("Changes")

    def ready(self) -> None:
        # They register themselves. A worker loads no views, so each module with a procedure is named here.
        from ray_mgmt.changes import (  # noqa: F401
            editing,
            idle,
            origins,
            outdated,
            page_parts,
            scaling,
            shutdown,
            stopping,
            suspension,
        )
