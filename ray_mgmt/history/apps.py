from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class HistoryConfig(AppConfig):
    name = "ray_mgmt.history"
    verbose_name = _("Job history")

    def ready(self) -> None:
        from console import sqlite
        from console.web import navigation
        from ray_mgmt import parts
        from ray_mgmt.history import follower  # noqa: F401 (it registers itself)
        from ray_mgmt.history.queries import recent_runs

        spread = {
            "cluster_id": 3,
            "namespace": 40,
            "origin": 10,
            "settled": 20,
            "ray_cluster_uid": 5000,
            "ended_at": 20,
        }
        sqlite.expect(self.get_model("JobRun"), **spread)
        navigation.register(navigation.Entry(_("Job history"), "archive", "runs", 25))
        parts.add("cards", parts.Part("ray/history/card.html", 30, recent_runs))
