"""What administrators do to teams."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from console.accounts.access import Access
from console.accounts.models import Team, User
from console.accounts.roles import Role
from console.core.messages import gettext as _
from console.core.problems import Missing, refusal
from console.database.locks import atomic_with_lock
from console.user_management.users.actions import USERS_AND_TEAMS_LOCK, named, validating
from console.web.api.etags import editing, revision_of


def all_teams(access: Access) -> QuerySet[Team]:
    access.require(Role.ADMINISTRATOR)
    return Team.objects.prefetch_related("members")


def find_team(access: Access, team_id: int) -> Team:
    if team := all_teams(access).filter(pk=team_id).first():
        return team
    raise Missing(_("There is no such team."))


def editable_values(team: Team) -> dict[str, Any]:
    members = sorted(User.objects.filter(teams=team).values_list("username", flat=True))
    return {"name": team.name, "oidc_group": team.oidc_group, "members": members}


def team_revision(team: Team) -> str:
    return revision_of(editable_values(team))


def create_team(access: Access, values: Mapping[str, Any]) -> Team:
    access.require(Role.ADMINISTRATOR)
    with atomic_with_lock(USERS_AND_TEAMS_LOCK):
        team = _apply(Team(), values)
        access.audit("team.create", team.name, after=editable_values(team))
    return team


def change_team(access: Access, team: Team, values: Mapping[str, Any], revision: str = "") -> Team:
    access.require(Role.ADMINISTRATOR)
    with editing(USERS_AND_TEAMS_LOCK, revision, lambda: team_revision(find_team(access, team.pk))):
        team = find_team(access, team.pk)
        before = editable_values(team)
        _apply(team, values)
        access.audit("team.change", team.name, before=before, after=editable_values(team))
    return team


def delete_team(access: Access, team: Team) -> None:
    """Deletes its grants too."""
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        grants = [str(grant) for grant in team.grants.all()]
        access.audit("team.delete", team.name, before=editable_values(team) | {"grants": grants})
        team.delete()


def _apply(team: Team, values: Mapping[str, Any]) -> Team:
    team.name, team.oidc_group = values.get("name", team.name), values.get("oidc_group", team.oidc_group)
    with validating():
        team.clean_fields()
    if Team.objects.filter(name=team.name).exclude(pk=team.pk).exists():
        raise refusal("name", _("There is already a team with this name."), "name-taken")
    team.save()
    if "members" in values:
        team.members.set(named(User.objects.all(), "username", values["members"], "members"))
    return team
