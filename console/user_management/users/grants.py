"""Giving and taking away roles."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from console.accounts.access import Access
from console.accounts.models import Grant, Team, User
from console.accounts.roles import Role
from console.cluster_management import pod_security
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.database.locks import atomic_with_lock
from console.user_management.users.actions import USERS_AND_TEAMS_LOCK, named, validating


def all_grants(access: Access) -> QuerySet[Grant]:
    access.require(Role.ADMINISTRATOR)
    return Grant.objects.select_related("user", "team", "cluster").order_by("cluster__name", "namespace", "pk")


def find_grant(access: Access, grant_id: int) -> Grant:
    if grant := all_grants(access).filter(pk=grant_id).first():
        return grant
    raise Missing(_("There is no such grant."))


def create_grant(access: Access, values: Mapping[str, Any]) -> Grant:
    access.require(Role.ADMINISTRATOR)
    with atomic_with_lock(USERS_AND_TEAMS_LOCK):
        grant = Grant(
            user=named(User.objects.all(), "username", [values["user"]], "user")[0] if values.get("user") else None,
            team=named(Team.objects.all(), "name", [values["team"]], "team")[0] if values.get("team") else None,
            cluster=named(Cluster.objects.all(), "name", [values["cluster"]], "cluster")[0],
            role=values["role"],
            namespace=values["namespace"],
        )
        with validating():
            grant.full_clean()
        grant.save()
        _audit(access, "grant.create", grant, after=_facts(grant))
        if grant.role == Role.DEVELOPER:
            pod_security.secure_soon(access, grant.cluster, grant.namespace)
    return grant


def remove_grant(access: Access, grant: Grant) -> None:
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        _audit(access, "grant.delete", grant, before=_facts(grant))
        grant.delete()


def _facts(grant: Grant) -> dict[str, str]:
    return {"user" if grant.user else "team": str(grant.user or grant.team), "role": grant.role}


def _audit(access: Access, action: str, grant: Grant, **facts: Any) -> None:
    access.audit(action, str(grant), cluster=grant.cluster, namespace=grant.namespace, **facts)
