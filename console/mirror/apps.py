from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MirrorConfig(AppConfig):
    name = "console.mirror"
    verbose_name = _("Mirror")

    def ready(self) -> None:
        from console import sqlite
        from console.mirror import core_kinds  # noqa: F401 (registers itself)

        spread = {"cluster_id": 3, "kind": 4, "namespace": 40, "status": 10, "node": 400, "parent_uid": 5000}
        sqlite.expect(self.get_model("Row"), **spread)
