"""What can be done to many schedules at once."""

from functools import partial

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.web.bulk import Rows, Verb
from ray_mgmt.schedules import actions
from ray_mgmt.schedules.models import Schedule
from ray_mgmt.schedules.queries import find_schedule


def _counted(count: int) -> str:
    return ngettext("%(count)d schedule", "%(count)d schedules", count) % {"count": count}


def schedule_rows(access: Access, cluster: Cluster) -> Rows[Schedule]:
    def set_paused(paused: bool, schedule: Schedule) -> None:
        actions.change_schedule(access, schedule, {"paused": paused})

    verbs: dict[str, Verb[Schedule]] = {
        "pause": Verb(
            _("Pause"), _("They start no more jobs. Those that are running go on."), partial(set_paused, True)
        ),
        "resume": Verb(_("Resume"), _("From now on they run with your rights."), partial(set_paused, False)),
        "delete": Verb(
            _("Delete"), _("The jobs that they have started stay."), partial(actions.delete_schedule, access)
        ),
    }
    find = partial(find_schedule, access, cluster)
    return Rows(
        reverse("schedules", args=[cluster.name]), "schedules", _counted, find, lambda item: str(item.pk), verbs
    )
