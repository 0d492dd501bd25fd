"""A step for operations that take a head away."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.operations.procedures import Step
from console.operations.run import Run
from ray_mgmt.history.models import JobRun

_WITHOUT_PROGRESS = timedelta(seconds=20)


def wait_for_logs(run: Run, uids: Collection[str]) -> None:
    """For the finished runs of these RayJobs or RayClusters. It gives up once nothing more is being saved."""
    finished = Q(ended_at__isnull=False) | Q(ray_status__in=["SUCCEEDED", "FAILED", "STOPPED"])
    unsaved = JobRun.objects.filter(
        Q(owner_uid__in=uids) | Q(ray_cluster_uid__in=uids), finished, cluster=run.cluster, settled=False
    )
    unsaved = unsaved.exclude(ended_at=None, archives__state="complete")
    if not unsaved.exists():
        return
    if "log_wait_began" not in run.memo:
        run.remember(log_wait_began=timezone.now().isoformat())
    lately = timezone.now() - _WITHOUT_PROGRESS
    if datetime.fromisoformat(run.memo["log_wait_began"]) > lately or unsaved.filter(archives__changed_at__gt=lately):
        run.wait(_("Waiting until the log is saved."), limit=timedelta(hours=1))
    run.log(_("The log could not be saved to its end."))


SAVE_LOGS = Step("logs", gettext_lazy("Save its logs"), lambda run: wait_for_logs(run, [run.params["uid"]]))
