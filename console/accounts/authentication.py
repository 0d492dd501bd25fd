"""Authenticating API requests by bearer token."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from console.accounts.access import Access
from console.accounts.client_address import address_of
from console.accounts.models import ApiToken, User
from console.accounts.tokens import check_token
from console.core.problems import Forbidden


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _space, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != self.keyword.lower():
            return None
        address = address_of(request)
        try:
            token = check_token(secret.strip(), address)
        except Forbidden as problem:
            raise AuthenticationFailed(str(problem)) from None
        if request.method not in SAFE_METHODS:
            line = f"{request.method} {request.path}"
            Access.of_user(token.user, request_line=line, address=address, token=token).require_writing()
        return token.user, token


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]  # untyped in the library
    target_class = BearerAuthentication
    name = "bearer"
    priority = 1

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
