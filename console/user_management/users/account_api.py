"""The API for the caller's own account, password and tokens."""

from django.contrib.auth import update_session_auth_hash
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.models import ApiToken, User
from console.accounts.passwords import change_own_password
from console.accounts.tokens import revoke_token
from console.user_management.users.account_serializers import (
    CreatedTokenSerializer,
    NewPassword,
    NewToken,
    TokenSerializer,
)
from console.user_management.users.actions import find_user
from console.user_management.users.serializers import AccountSerializer


class Account(APIView):
    @extend_schema(responses=AccountSerializer)
    def get(self, request: Request) -> Response:
        """The caller, with the roles that they hold themselves and through teams."""
        return Response(AccountSerializer(Access.of(request).user).data)


class Password(APIView):
    @extend_schema(request=NewPassword, responses={204: None})
    def put(self, request: Request) -> Response:
        """Change the caller's password. Their other sessions end; their tokens stay."""
        access = Access.of(request)
        change_own_password(access, **NewPassword.checked(request.data).validated_data)
        if access.user and not access.token:
            update_session_auth_hash(request, access.user)
        return Response(status=204)


class TokenList(generics.ListAPIView[ApiToken]):
    """The caller's API tokens."""

    serializer_class = TokenSerializer
    queryset = ApiToken.objects.none()

    def get_queryset(self) -> QuerySet[ApiToken]:
        return self._owner().tokens.all()

    @extend_schema(request=NewToken, responses={201: CreatedTokenSerializer})
    def post(self, request: Request, **route: str) -> Response:
        """Make a token. It expires no later than the token that this request is sent with."""
        owner = self._owner()
        token, secret = NewToken.checked(request.data).issue(Access.of(request), owner)
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)

    def _owner(self) -> User:
        access = Access.of(self.request)
        assert access.user
        return find_user(access, **self.kwargs) if self.kwargs else access.user


class UserTokenList(TokenList):
    """The user's API tokens."""


class TokenDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Revoke one of the caller's own tokens. An administrator may revoke anyone's."""
        revoke_token(Access.of(request), id)
        return Response(status=204)
