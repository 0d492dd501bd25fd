from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MirrorConfig(AppConfig):
    name = "console.mirror"
    verbose_name = _("Mirror")

    def ready(self) -> None:
        from console.database.sqlite import statistics
        from console.mirror import core_kinds

        core_kinds.watch_kinds()
        distinct_values = {"cluster_id": 3, "kind": 4, "namespace": 40, "status": 10, "node": 400, "parent_uid": 5000}
        statistics.expect(self.get_model("MirroredObject"), **distinct_values)
