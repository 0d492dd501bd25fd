"""What becomes of schedules when their cluster is removed from the console."""

from django.db.models import F
from django.utils.translation import gettext as _

from console.clusters.models import Cluster
from ray_mgmt.schedules.models import Schedule, Tick


def pause_all(cluster: Cluster) -> None:
    """So that adding the cluster again, perhaps months later, starts no job by itself."""
    problem = _("Its cluster was removed from the console. Whoever resumes it becomes the owner.")
    active = Schedule.objects.filter(cluster=cluster, paused=False)
    active.update(paused=True, next_at=None, problem=problem, revision=F("revision") + 1)
    waiting = Tick.objects.filter(schedule__cluster=cluster, state=Tick.State.WAITING)
    waiting.update(state=Tick.State.SKIPPED, message=_("The schedule was paused."), detail="")
