"""Users, teams and grants. All of it is for administrators."""

from django.db.models import QuerySet
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.models import Grant, Team, User
from console.accounts.people import grants, schemas, teams, users
from console.accounts.roles import Role
from console.web.pages import public_address
from console.web.revisions import IF_MATCH, if_match, tagged


def _administrator(request: Request) -> Access:
    """Asked before the body is read, so that others learn nothing from how it is refused."""
    access = Access.of(request)
    access.require(Role.ADMINISTRATOR)
    return access


def _user(user: User, status: int = 200) -> Response:
    return tagged(Response(schemas.AccountSerializer(user).data, status), users.user_revision(user))


def _team(team: Team, status: int = 200) -> Response:
    return tagged(Response(schemas.TeamSerializer(team).data, status), teams.team_revision(team))


class UserList(generics.ListAPIView[User]):
    serializer_class = schemas.UserSerializer
    filterset_class = schemas.UserFilter
    queryset = User.objects.none()

    def get_queryset(self) -> QuerySet[User]:
        return users.all_users(Access.of(self.request))

    @extend_schema(request=schemas.NewUser, responses={201: schemas.AccountSerializer})
    def post(self, request: Request) -> Response:
        access = _administrator(request)
        return _user(users.create_user(access, schemas.NewUser.checked(request.data).validated_data), 201)


class ServiceAccountList(generics.ListAPIView[User]):
    """Users that cannot sign in. Each is changed, deleted and given tokens at users/{username}/."""

    serializer_class = schemas.UserSerializer
    filterset_class = schemas.UserFilter
    queryset = User.objects.none()

    def get_queryset(self) -> QuerySet[User]:
        return users.all_service_accounts(Access.of(self.request))

    @extend_schema(request=schemas.NewServiceAccount, responses={201: schemas.AccountSerializer})
    def post(self, request: Request) -> Response:
        access = _administrator(request)
        values = schemas.NewServiceAccount.checked(request.data).validated_data
        return _user(users.create_service_account(access, values), 201)


class UserDetail(APIView):
    @extend_schema(responses=schemas.AccountSerializer)
    def get(self, request: Request, username: str) -> Response:
        """With the roles that they hold themselves and through teams."""
        return _user(users.find_user(Access.of(request), username=username))

    @extend_schema(request=schemas.UserChange, responses=schemas.AccountSerializer, parameters=[IF_MATCH])
    def patch(self, request: Request, username: str) -> Response:
        access = Access.of(request)
        user = users.find_user(access, username=username)
        values = schemas.UserChange.checked(request.data).validated_data
        return _user(users.change_user(access, user, values, if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, username: str) -> Response:
        """With their grants and tokens."""
        access = Access.of(request)
        users.delete_user(access, users.find_user(access, username=username))
        return Response(status=204)


class Invitation(APIView):
    @extend_schema(request=None, responses={201: schemas.InvitationSerializer})
    def post(self, request: Request, username: str) -> Response:
        """Make a sign-in link. The user's earlier one stops working."""
        access = Access.of(request)
        secret = users.invite(access, users.find_user(access, username=username))
        return Response({"url": public_address(request, reverse("invitation", args=[secret]))}, 201)


class TeamList(generics.ListAPIView[Team]):
    serializer_class = schemas.TeamSerializer
    filterset_class = schemas.TeamFilter
    queryset = Team.objects.none()

    def get_queryset(self) -> QuerySet[Team]:
        return teams.all_teams(Access.of(self.request))

    @extend_schema(request=schemas.NewTeam, responses={201: schemas.TeamSerializer})
    def post(self, request: Request) -> Response:
        access = _administrator(request)
        return _team(teams.create_team(access, schemas.NewTeam.checked(request.data).validated_data), 201)


class TeamDetail(APIView):
    @extend_schema(responses=schemas.TeamSerializer)
    def get(self, request: Request, id: int) -> Response:
        return _team(teams.find_team(Access.of(request), id))

    @extend_schema(request=schemas.TeamChange, responses=schemas.TeamSerializer, parameters=[IF_MATCH])
    def patch(self, request: Request, id: int) -> Response:
        access = Access.of(request)
        team = teams.find_team(access, id)
        values = schemas.TeamChange.checked(request.data, partial=True).validated_data
        return _team(teams.change_team(access, team, values, if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """With its grants."""
        access = Access.of(request)
        teams.delete_team(access, teams.find_team(access, id))
        return Response(status=204)


class GrantList(generics.ListAPIView[Grant]):
    serializer_class = schemas.GrantSerializer
    filterset_class = schemas.GrantFilter
    queryset = Grant.objects.none()

    def get_queryset(self) -> QuerySet[Grant]:
        return grants.all_grants(Access.of(self.request))

    @extend_schema(request=schemas.NewGrant, responses={201: schemas.GrantSerializer})
    def post(self, request: Request) -> Response:
        """A developer's grant also turns on Pod Security in its namespace."""
        access = _administrator(request)
        grant = grants.create_grant(access, schemas.NewGrant.checked(request.data).validated_data)
        return Response(schemas.GrantSerializer(grant).data, 201)


class GrantDetail(APIView):
    @extend_schema(responses=schemas.GrantSerializer)
    def get(self, request: Request, id: int) -> Response:
        return Response(schemas.GrantSerializer(grants.find_grant(Access.of(request), id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Open terminals, logs and Dashboards that needed it end within seconds."""
        access = Access.of(request)
        grants.remove_grant(access, grants.find_grant(access, id))
        return Response(status=204)
