from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from console.accounts.access import Access
from console.accounts.models import Grant
from console.accounts.roles import Role
from console.cluster_management.members import namespace_choices, warnings_about, without_namespace
from console.core.messages import gettext as _
from console.kube import kinds
from console.mirror.queries import rows
from console.user_management.users import actions as user_actions
from console.user_management.users import grants as grant_actions
from console.user_management.users import serializers
from console.user_management.users import teams as team_actions
from console.web.forms.form import Form
from console.web.pages.pagination import page_of
from console.web.pages.rendering import public_address, render_page
from console.web.pages.shown_once import pop_secret, redirect_with_secret


def users(request: HttpRequest) -> HttpResponse:
    people = user_actions.all_users(Access.of(request)).filter(is_service_account=False)
    return _list(request, "users", serializers.UserFilter(request.GET, people))


def service_accounts(request: HttpRequest) -> HttpResponse:
    accounts = user_actions.all_service_accounts(Access.of(request))
    return _list(request, "service_accounts", serializers.UserFilter(request.GET, accounts))


def teams(request: HttpRequest) -> HttpResponse:
    return _list(request, "teams", serializers.TeamFilter(request.GET, team_actions.all_teams(Access.of(request))))


def grants(request: HttpRequest) -> HttpResponse:
    page = page_of(request, serializers.GrantFilter(request.GET, grant_actions.all_grants(Access.of(request))).qs)
    return render_page(request, "users/grants.html", {"tab": "grants", "page": page, **_grant_table(page)})


def _grant_table(shown: Iterable[Grant]) -> dict[str, Any]:
    return {"grants": shown, "without_namespace": without_namespace(shown)}


def _list(request: HttpRequest, tab: str, found: Any) -> HttpResponse:
    return render_page(request, f"users/{tab}.html", {"tab": tab, "page": page_of(request, found.qs)})


def new_user(request: HttpRequest) -> HttpResponse:
    access, form = Access.of(request), Form(request, serializers.NewUser, {"teams": []})
    access.require(Role.ADMINISTRATOR)
    if form.is_valid():
        with form.showing_problems():
            return redirect(user_actions.create_user(access, form.cleaned))
    return render_page(request, "users/new_user.html", {"form": form})


def new_service_account(request: HttpRequest) -> HttpResponse:
    access, form = Access.of(request), Form(request, serializers.NewServiceAccount, {"teams": []})
    access.require(Role.ADMINISTRATOR)
    if form.is_valid():
        with form.showing_problems():
            return redirect(user_actions.create_service_account(access, form.cleaned))
    return render_page(request, "users/new_service_account.html", {"form": form})


def user(request: HttpRequest, id: int) -> HttpResponse:
    access = Access.of(request)
    person = user_actions.find_user(access, pk=id)
    form = Form(
        request,
        serializers.UserChange,
        user_actions.editable_values(person),
        revision=user_actions.user_revision(person),
    )
    if form.is_valid():
        with form.showing_problems():
            changed = user_actions.change_user(access, person, form.cleaned, form.revision)
            if changed == access.user:
                update_session_auth_hash(request, changed)
            messages.success(request, _("Saved."))
            return redirect(person)
    context = {"person": person, "form": form, **_grant_table(Access.of_user(person).grants)}
    return render_page(request, "users/user.html", context)


@never_cache
def invite(request: HttpRequest, id: int) -> HttpResponse:
    access = Access.of(request)
    person = user_actions.find_user(access, pk=id)
    if request.method == "POST":
        return redirect_with_secret(request, user_actions.invite(access, person))
    if (secret := pop_secret(request)) is None:
        messages.info(request, _("A sign-in link is shown only once. If it is lost, make another, which replaces it."))
        return redirect(person)
    link = public_address(request, reverse("invitation", args=[secret]))
    return render_page(request, "users/link.html", {"person": person, "link": link, "shown_once": secret})


def delete_user(request: HttpRequest, id: int) -> HttpResponse:
    access = Access.of(request)
    person = user_actions.find_user(access, pk=id)
    if request.method != "POST":
        return render_page(request, "users/delete_user.html", {"person": person})
    user_actions.delete_user(access, person)
    messages.success(request, _("%(name)s is deleted.") % {"name": person})
    return redirect("service-accounts" if person.is_service_account else "users")


def team(request: HttpRequest, id: int | None = None) -> HttpResponse:
    access = Access.of(request)
    access.require(Role.ADMINISTRATOR)
    found = None if id is None else team_actions.find_team(access, id)
    initial = team_actions.editable_values(found) if found else {"members": []}
    schema = serializers.TeamChange if found else serializers.NewTeam
    form = Form(request, schema, initial, revision=team_actions.team_revision(found) if found else "")
    if form.is_valid():
        with form.showing_problems():
            if found is None:
                return redirect(team_actions.create_team(access, form.cleaned))
            team_actions.change_team(access, found, form.cleaned, form.revision)
            messages.success(request, _("Saved."))
            return redirect(found)
    held = grant_actions.all_grants(access).filter(team=found) if found else []
    context = {"team": found, "form": form, "has_provider": bool(settings.OIDC_ISSUER), **_grant_table(held)}
    return render_page(request, "users/team.html", context)


def delete_team(request: HttpRequest, id: int) -> HttpResponse:
    access = Access.of(request)
    found = team_actions.find_team(access, id)
    if request.method != "POST":
        return render_page(request, "users/delete_team.html", {"team": found})
    team_actions.delete_team(access, found)
    messages.success(request, _("%(name)s is deleted.") % {"name": found})
    return redirect("teams")


def new_grant(request: HttpRequest) -> HttpResponse:
    access = Access.of(request)
    form = Form(request, serializers.NewGrant, {"role": Role.DEVELOPER.value, **request.GET.dict()})
    form.offer("user", [("", "—"), *user_actions.all_users(access).values_list("username", flat=True)])
    form.offer("team", [("", "—"), *team_actions.all_teams(access).values_list("name", flat=True)])
    form.offer("cluster", access.clusters().values_list("name", flat=True))
    namespaces, asked = dict(namespace_choices(access.clusters())), form["namespace"].value
    # A link may name one that does not exist yet, which must not turn into the whole cluster.
    form.offer("namespace", (namespaces | {asked: namespaces.get(asked, asked)}).items())
    if form.is_valid():
        with form.showing_problems():
            grant = grant_actions.create_grant(access, form.cleaned)
            messages.success(request, _("The role is granted."))
            for warning in warnings_about(grant):
                messages.warning(request, warning.message)
            return _back(request.GET.get("back"), grant)
    return render_page(request, "users/new_grant.html", {"form": form})


@require_POST
def remove_grant(request: HttpRequest, id: int) -> HttpResponse:
    access = Access.of(request)
    grant = grant_actions.find_grant(access, id)
    grant_actions.remove_grant(access, grant)
    messages.success(request, _("The role is taken away."))
    return _back(request.POST.get("back"), grant)


def _back(came_from: str | None, grant: Grant) -> HttpResponse:
    if came_from == "namespace" and rows(grant.cluster, kinds.NAMESPACE.name).filter(name=grant.namespace).exists():
        return redirect("namespace", grant.cluster.name, grant.namespace)
    return redirect("grants" if came_from == "grants" else grant.user or grant.team or "grants")
