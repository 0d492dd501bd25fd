from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from colocation.pages import enter, show
from colocation.profiles import actions
from colocation.proposals import Proposal, reviewed_form
from console.accounts.roles import Role
from console.operations.views import follow
from console.web.forms import Form

_TAB = "colocation-profiles"


def profiles(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, site = enter(request, cluster)
    return show(request, site, "profiles", _TAB, profiles=actions.profiles_of(site))


def edit(request: HttpRequest, cluster: str, name: str = "") -> HttpResponse:
    access, site = enter(request, cluster, Role.OPERATOR)
    initial = vars(actions.find_profile(site, name)) if name else {}
    schema = actions.ProfileSchema if name else actions.NewProfileSchema
    form = Form(request, schema, initial, revision=initial.get("revision", ""))

    def propose(values: dict[str, Any]) -> Proposal:
        return actions.propose(access, site, name or values["name"], values, exists=bool(name), revision=form.revision)

    return reviewed_form(request, form, propose, partial(show, request, site, "profile_form", _TAB, name=name))


@require_POST
def delete(request: HttpRequest, cluster: str, name: str) -> HttpResponse:
    return follow(actions.delete(*enter(request, cluster, Role.OPERATOR), name))
