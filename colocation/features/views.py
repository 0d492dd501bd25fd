"""The page and the API route that list Koordinator's features."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from colocation.core.pages import enter, show
from colocation.features.states import FeatureState, states_of
from console.web.api.responses import Listing, shape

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


class Features(Listing):
    serializer_class = shape(FeatureState)

    def get_queryset(self) -> Any:
        return states_of(enter(self.request, self.kwargs["cluster"])[1])
