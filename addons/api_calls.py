"""The API request that each of the plugin center's forms is equivalent to."""

from django.http import HttpRequest

from addons.leftovers import views as leftovers
from addons.releases.chart_sources import SourceSchema
from addons.web import change_views
from addons.web.views import locate_addon
from console.accounts.roles import Role
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.web.forms.api_calls import CLUSTER, Call, form_values, simple_call

_ADDON = f"{CLUSTER}addons/{{name}}/"


def _configure(request: HttpRequest, **route: str) -> Call:
    state = locate_addon(request, Role.OPERATOR, **route)[1]
    version = request.GET.get("version") or state.default_version
    return Call(
        "PUT", _ADDON.format(**route), {"version": version, "settings": form_values(request, state.addon.settings)}
    )


def _uninstall(request: HttpRequest, **route: str) -> Call:
    return Call(
        "DELETE", _ADDON.format(**route), query={"delete_workloads": "true"} if "deleting" in request.POST else {}
    )


def _leftovers(request: HttpRequest, **route: str) -> Call:
    # With no item, the call would delete them all.
    if not (ticked := request.POST.getlist("item")):
        raise Refused([Finding(code="nothing-chosen", message=_("Choose what to delete."))])
    typed = [name for item in ticked if (name := request.POST.get(f"confirm:{item}", "").strip())]
    return Call("DELETE", f"{_ADDON}leftovers/".format(**route), query={"item": ticked, "confirm": typed})


FORMS = [
    (change_views.configure, _configure),
    (change_views.uninstall, _uninstall),
    (change_views.chart_source, simple_call("PUT", "chart-sources/{name}/", SourceSchema)),
    (leftovers.leftovers, _leftovers),
]
