from django.http import HttpRequest, HttpResponse

from colocation.proposals import reviewed
from console.web.forms import Refusable
from console.web.pages import render_page
from ray_mgmt.changes.groups import group_of
from ray_mgmt.changes.views import find_to_change
from ray_mgmt.reclaim.groups import propose_switch
from ray_mgmt.reclaim.marks import is_reclaimed


def switch(request: HttpRequest, group: str, **route: str) -> HttpResponse:
    ray = find_to_change(request, **route)
    on = request.POST.get("reclaimed", str(not is_reclaimed(group_of(ray.row.body, group)))) == "True"

    def show(**context: object) -> HttpResponse:
        context |= {"ray": ray, "row": ray.row, "group": group, "on": on}
        return render_page(request, "ray/reclaim/switch.html", context, ray.cluster, section=ray.workload.kind.plural)

    return reviewed(request, Refusable(), lambda: propose_switch(ray, group, on=on), show)
