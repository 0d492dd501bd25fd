"""Serializers for passwords and API tokens."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from rest_framework import serializers

from console.accounts.access import Access
from console.accounts.models import ApiToken, User
from console.accounts.tokens import create_token
from console.web.forms.serializers import Schema


class PasswordField(serializers.CharField):
    def __init__(self, *, label: StrOrPromise, required: bool = True, help_text: StrOrPromise | None = None) -> None:
        super().__init__(
            label=label,
            help_text=help_text,
            required=required,
            trim_whitespace=False,
            max_length=1000,
            style={"widget": "password", "secret": True},
        )


class NewPassword(Schema):
    current_password = PasswordField(label=_("Current password"), required=False)
    password = PasswordField(label=_("New password"))


class TypedPassword(NewPassword):
    again = PasswordField(label=_("New password again"))

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        if attrs["again"] != attrs["password"]:
            raise serializers.ValidationError({"again": _("The two passwords differ.")})
        return attrs


class NewToken(Schema):
    name = serializers.CharField(label=_("Name"), max_length=100, help_text=_("What will use it, such as ci-pipeline."))
    days = serializers.IntegerField(
        label=_("Days until it expires"), min_value=1, max_value=3650, required=False, help_text=_("Empty means never.")
    )
    read_only = serializers.BooleanField(  # type: ignore[assignment]  # DRF moves fields out of the class
        label=_("Read-only"), default=False, help_text=_("It cannot change anything, or open a terminal or Dashboard.")
    )

    def issue(self, access: Access, user: User) -> tuple[ApiToken, str]:
        values = self.validated_data
        expires_at = timezone.now() + timedelta(days=values["days"]) if "days" in values else None
        return create_token(access, user, values["name"], expires_at, read_only=values["read_only"])


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "read_only", "created_at", "expires_at", "last_used_at"]


class CreatedTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, help_text=_("Shown only this once."))

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]
