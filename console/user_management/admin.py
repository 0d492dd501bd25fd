from typing import Any, TypeVar

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as _registers_groups  # noqa: F401
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from console.accounts.access import Access
from console.accounts.models import AUDIT_TEXTS, ApiToken, AuditRecord, Grant, RefreshToken, SignInLink, Team, User
from console.accounts.tokens import revoke_token
from console.cluster_management.members import namespace_choices, warnings_about
from console.user_management.users import actions, grants, teams
from console.web.pages.model_admin import ActingAdmin, LongAdmin, ReadOnlyAdmin

M = TypeVar("M", bound=Model)

admin.site.site_header = admin.site.site_title = _("Raydeck administration")
# Teams and grants take the place of Django's groups and permissions.
admin.site.unregister(Group)


class RevisedForm(forms.ModelForm):  # type: ignore[type-arg]
    revision = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if (row := self.instance).pk:
            self.initial["revision"] = actions.user_revision(row) if isinstance(row, User) else teams.team_revision(row)


@admin.register(User)
class UserAdmin(ActingAdmin[User]):
    """Passwords and sign-in links are on the user's own page; "View on site" leads there."""

    form = RevisedForm
    list_display = ("username", "email", "is_superuser", "is_active", "last_login")
    list_filter = ["is_superuser", "is_active", "is_service_account", "teams"]
    search_fields = ["username", "email", "oidc_subject"]
    fixed = ("is_service_account", "date_joined", "oidc_issuer", "oidc_subject", "oidc_confirmed_at")
    details = (*fixed, "revision")

    def get_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        return super().get_fields(request, obj) if obj else ["username", "email", "is_superuser", "is_service_account"]

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        if obj is None:
            return []
        return [*(["username"] if obj.has_valid_name else []), "last_login", *self.fixed]

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and super().has_delete_permission(request, obj)

    def save(self, access: Access, row: User | None, values: dict[str, Any]) -> User:
        values = values | {"is_administrator": values["is_superuser"]}
        return (
            actions.change_user(access, row, values, values["revision"]) if row else actions.create_user(access, values)
        )

    def remove(self, access: Access, row: User) -> None:
        actions.delete_user(access, row)


@admin.register(Team)
class TeamAdmin(ActingAdmin[Team]):
    form = RevisedForm
    list_display = ("name", "oidc_group")
    list_filter = ["members"]
    search_fields = ["name", "oidc_group", "members__username"]
    details = ("members", "revision")
    filter_horizontal = ["members"]

    def save(self, access: Access, row: Team | None, values: dict[str, Any]) -> Team:
        values = values | {"members": [user.username for user in values["members"]]}
        return teams.change_team(access, row, values, values["revision"]) if row else teams.create_team(access, values)

    def remove(self, access: Access, row: Team) -> None:
        teams.delete_team(access, row)


@admin.register(Grant)
class GrantAdmin(ActingAdmin[Grant]):
    """As everywhere, a grant is given and taken away, never changed."""

    fields = ("user", "team", "role", "cluster", "namespace")
    list_display = ("__str__", *fields)
    list_filter = ["role", "cluster"]
    list_select_related = ["user", "team", "cluster"]
    search_fields = ["user__username", "team__name", "namespace"]

    def has_change_permission(self, request: HttpRequest, obj: Grant | None = None) -> bool:
        return False

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "namespace":
            kwargs["widget"] = forms.Select(choices=namespace_choices(Access.of(request).clusters()))
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Grant, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for warning in warnings_about(obj):
            self.message_user(request, warning.message, messages.WARNING)

    def save(self, access: Access, row: Grant | None, values: dict[str, Any]) -> Grant:
        return grants.create_grant(access, {name: str(value or "") for name, value in values.items()})

    def remove(self, access: Access, row: Grant) -> None:
        grants.remove_grant(access, row)


class RevocableAdmin(ActingAdmin[M], ReadOnlyAdmin[M]):
    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return True


@admin.register(ApiToken)
class ApiTokenAdmin(RevocableAdmin[ApiToken]):
    list_display = ("name", "user", "read_only", "created_at", "expires_at", "last_used_at")
    list_filter = ["read_only", "user"]
    search_fields = ["name", "user__username"]

    def remove(self, access: Access, row: ApiToken) -> None:
        revoke_token(access, row.pk)


@admin.register(SignInLink)
class SignInLinkAdmin(RevocableAdmin[SignInLink]):
    list_display = ("user", "expires_at")
    list_filter = ["user"]
    search_fields = ["user__username"]

    @transaction.atomic
    def remove(self, access: Access, row: SignInLink) -> None:
        access.audit("link.revoke", str(row))
        row.delete()


@admin.register(RefreshToken)
class RefreshTokenAdmin(ReadOnlyAdmin[RefreshToken]):
    list_display = ("user", "due_at")
    list_filter = ["user"]
    search_fields = ["user__username"]


@admin.register(AuditRecord)
class AuditRecordAdmin(LongAdmin[AuditRecord]):
    text_index = AUDIT_TEXTS
    list_display = ("at", "actor", "action", "refused", "cluster", "namespace", "target")
    list_filter = ["refused", "action", "cluster"]
    search_fields = ["actor", "address", "action", "target", "namespace"]
    details = ("address", "before", "after", "count")
