from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from colocation.features.states import states_of
from colocation.pages import enter, show

_OBSTACLES = {
    "component": _("for want of a component"),
    "gate": _("for want of a feature gate"),
    "kernel": _("on this kernel"),
    "hardware": _("on this hardware"),
    "vendor": _("with this vendor"),
}


def features(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, site = enter(request, cluster)
    return show(request, site, "features", "colocation-features", features=states_of(site), obstacles=_OBSTACLES)
