from django.http import HttpRequest
from django.utils.translation import gettext as _

from console.accounts import views
from console.accounts.access import Access
from console.accounts.people import schemas
from console.accounts.people import views as people
from console.accounts.people.users import find_user
from console.accounts.schemas import NewPassword, NewToken
from console.equivalents.call import Call, filled_in, plainly
from console.problems import Conflict


def _route_of(request: HttpRequest, id: int) -> str:
    name = find_user(Access.of(request), pk=id).username
    # A client would resolve the dots, and call some other route.
    if name in {".", ".."}:
        raise Conflict(_("This name cannot be part of an address. Give the user a new one first."))
    return f"users/{name}/"


def _token(request: HttpRequest, id: int | None = None) -> Call:
    return Call("POST", "tokens/" if id is None else f"{_route_of(request, id)}tokens/", filled_in(request, NewToken))


def _user(request: HttpRequest, id: int) -> Call:
    return Call("PATCH", _route_of(request, id), filled_in(request, schemas.UserChange))


def _team(request: HttpRequest, id: int | None = None) -> Call:
    body = filled_in(request, schemas.NewTeam if id is None else schemas.TeamChange)
    return Call("POST", "teams/", body) if id is None else Call("PATCH", f"teams/{id}/", body)


FORMS = [
    (views.tokens, _token),
    (views.password, plainly("PUT", "account/password/", NewPassword)),
    (people.new_user, plainly("POST", "users/", schemas.NewUser)),
    (people.new_service_account, plainly("POST", "service-accounts/", schemas.NewServiceAccount)),
    (people.user, _user),
    (people.delete_user, lambda request, id: Call("DELETE", _route_of(request, id))),
    (people.team, _team),
    (people.delete_team, plainly("DELETE", "teams/{id}/")),
    (people.new_grant, plainly("POST", "grants/", schemas.NewGrant)),
]
