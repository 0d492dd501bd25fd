from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from colocation.features.states import states_of
from colocation.pages import enter, show

_OBSTACLES = {
    "component": _("Component"),
    "gate": _("Feature gate"),
    "kernel": _("Kernel"),
    "hardware": _("Hardware"),
    "vendor": _("Vendor"),
}


def features(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, site = enter(request, cluster)
    return show(request, site, "features", "colocation-features", features=states_of(site), obstacles=_OBSTACLES)
