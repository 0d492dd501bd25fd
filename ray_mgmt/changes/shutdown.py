"""Giving a finished job its own time to live back, once its log is saved. The operator then deletes its cluster."""

from contextlib import suppress

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.mirror.models import Row
from console.operations.procedures import Procedure, Step, register
from console.operations.run import Run, StepFailed
from ray_mgmt.changes.jobs import has_ended
from ray_mgmt.changes.live import begin, rewrite
from ray_mgmt.queries import RayObject
from ray_mgmt.ttl import has_raised_ttls, restore_ttls


def allow_shutdown(cluster: Cluster, job: Row) -> None:
    """Not between two attempts, since the next one needs the time too."""
    if has_raised_ttls(job.body) and has_ended(job.body):
        title = _("Let the finished RayJob %(name)s shut down") % {"name": job.name}
        begin(RayObject(cluster, job, Access.system("log saving")), RESTORE_TTL, title)


def _restore(run: Run) -> None:
    # If the job has gone, so has its cluster. Otherwise the longer time ends by itself.
    with suppress(StepFailed):
        rewrite(run, restore_ttls)
    run.say(_("Its Ray cluster no longer waits for the log."))


RESTORE_TTL = register(Procedure("ray.restore-ttl", (Step("restore", gettext_lazy("Restore its TTL"), _restore),)))
