"""Users, teams and grants. All but the members of a namespace is for administrators."""

from django.db.models import QuerySet
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.models import Grant, Team, User
from console.accounts.roles import Role
from console.cluster_management.members import members_of
from console.user_management.users import actions, grants, serializers, teams
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.pages.rendering import locate, public_address


def _administrator(request: Request) -> Access:
    """Asked before the body is read, so that others learn nothing from how it is refused."""
    access = Access.of(request)
    access.require(Role.ADMINISTRATOR)
    return access


def _user(user: User, status: int = 200) -> Response:
    return with_etag(Response(serializers.AccountSerializer(user).data, status), actions.user_revision(user))


def _team(team: Team, status: int = 200) -> Response:
    return with_etag(Response(serializers.TeamSerializer(team).data, status), teams.team_revision(team))


class UserList(generics.ListAPIView[User]):
    """The users."""

    serializer_class = serializers.UserSerializer
    filterset_class = serializers.UserFilter
    queryset = User.objects.none()

    def get_queryset(self) -> QuerySet[User]:
        return actions.all_users(Access.of(self.request))

    @extend_schema(request=serializers.NewUser, responses={201: serializers.AccountSerializer})
    def post(self, request: Request) -> Response:
        """Add a user."""
        access = _administrator(request)
        return _user(actions.create_user(access, serializers.NewUser.checked(request.data).validated_data), 201)


class ServiceAccountList(generics.ListAPIView[User]):
    """Users that cannot sign in. Change them, delete them and give them tokens under `users/`."""

    serializer_class = serializers.UserSerializer
    filterset_class = serializers.UserFilter
    queryset = User.objects.none()

    def get_queryset(self) -> QuerySet[User]:
        return actions.all_service_accounts(Access.of(self.request))

    @extend_schema(request=serializers.NewServiceAccount, responses={201: serializers.AccountSerializer})
    def post(self, request: Request) -> Response:
        """Add a service account."""
        access = _administrator(request)
        values = serializers.NewServiceAccount.checked(request.data).validated_data
        return _user(actions.create_service_account(access, values), 201)


class UserDetail(APIView):
    @extend_schema(responses=serializers.AccountSerializer)
    def get(self, request: Request, username: str) -> Response:
        """One user, with the roles that they hold themselves and through teams."""
        return _user(actions.find_user(Access.of(request), username=username))

    @extend_schema(request=serializers.UserChange, responses=serializers.AccountSerializer, parameters=[IF_MATCH])
    def patch(self, request: Request, username: str) -> Response:
        """Change a user."""
        access = Access.of(request)
        user = actions.find_user(access, username=username)
        values = serializers.UserChange.checked(request.data).validated_data
        return _user(actions.change_user(access, user, values, if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, username: str) -> Response:
        """Delete a user, with their grants and tokens."""
        access = Access.of(request)
        actions.delete_user(access, actions.find_user(access, username=username))
        return Response(status=204)


class Invitation(APIView):
    @extend_schema(request=None, responses={201: serializers.InvitationSerializer})
    def post(self, request: Request, username: str) -> Response:
        """Make a sign-in link. The user's earlier one stops working."""
        access = Access.of(request)
        secret = actions.invite(access, actions.find_user(access, username=username))
        return Response({"url": public_address(request, reverse("invitation", args=[secret]))}, 201)


class TeamList(generics.ListAPIView[Team]):
    """The teams."""

    serializer_class = serializers.TeamSerializer
    filterset_class = serializers.TeamFilter
    queryset = Team.objects.none()

    def get_queryset(self) -> QuerySet[Team]:
        return teams.all_teams(Access.of(self.request))

    @extend_schema(request=serializers.NewTeam, responses={201: serializers.TeamSerializer})
    def post(self, request: Request) -> Response:
        """Add a team."""
        access = _administrator(request)
        return _team(teams.create_team(access, serializers.NewTeam.checked(request.data).validated_data), 201)


class TeamDetail(APIView):
    @extend_schema(responses=serializers.TeamSerializer)
    def get(self, request: Request, id: int) -> Response:
        """One team."""
        return _team(teams.find_team(Access.of(request), id))

    @extend_schema(request=serializers.TeamChange, responses=serializers.TeamSerializer, parameters=[IF_MATCH])
    def patch(self, request: Request, id: int) -> Response:
        """Change a team."""
        access = Access.of(request)
        team = teams.find_team(access, id)
        values = serializers.TeamChange.checked(request.data, partial=True).validated_data
        return _team(teams.change_team(access, team, values, if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Delete a team, with its grants."""
        access = Access.of(request)
        teams.delete_team(access, teams.find_team(access, id))
        return Response(status=204)


class GrantList(generics.ListAPIView[Grant]):
    """The grants of users and teams."""

    serializer_class = serializers.GrantSerializer
    filterset_class = serializers.GrantFilter
    queryset = Grant.objects.none()

    def get_queryset(self) -> QuerySet[Grant]:
        return grants.all_grants(Access.of(self.request))

    @extend_schema(request=serializers.NewGrant, responses={201: serializers.CheckedGrantSerializer})
    def post(self, request: Request) -> Response:
        """Grant a role. A developer's grant also turns on Pod Security in its namespace."""
        access = _administrator(request)
        grant = grants.create_grant(access, serializers.NewGrant.checked(request.data).validated_data)
        return Response(serializers.CheckedGrantSerializer(grant).data, 201)


class MemberList(generics.ListAPIView[Grant]):
    """The grants that hold in one namespace, with those on the whole cluster. Its developers may read them."""

    serializer_class = serializers.GrantSerializer
    filterset_class = serializers.GrantFilter
    queryset = Grant.objects.none()

    def get_queryset(self) -> QuerySet[Grant]:
        return members_of(*locate(self.request, self.kwargs["cluster"]), self.kwargs["namespace"])


class GrantDetail(APIView):
    @extend_schema(responses=serializers.CheckedGrantSerializer)
    def get(self, request: Request, id: int) -> Response:
        """One grant."""
        return Response(serializers.CheckedGrantSerializer(grants.find_grant(Access.of(request), id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Revoke it. Open terminals, logs and Dashboards that needed it end within seconds."""
        access = Access.of(request)
        grants.remove_grant(access, grants.find_grant(access, id))
        return Response(status=204)
