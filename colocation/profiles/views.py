"""The pages and the API routes of colocation profiles."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.pages import locate_koordinator, render_tab
from colocation.core.proposals import PROPOSED, Proposal, answer, reviewed_form
from colocation.profiles import actions
from console.accounts.roles import Role
from console.operations.serializers import ACCEPTED, accepted
from console.operations.views import follow
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DRY_RUN, DataclassListView, dataclass_response, serializer_for
from console.web.forms.form import Form

_TAB = "colocation-profiles"


def profiles(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, koordinator = locate_koordinator(request, cluster)
    return render_tab(request, koordinator, "profiles", _TAB, profiles=actions.profiles_of(koordinator))


def edit(request: HttpRequest, cluster: str, name: str = "") -> HttpResponse:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    initial = vars(actions.find_profile(koordinator, name)) if name else {}
    schema = actions.ProfileSchema if name else actions.NewProfileSchema
    form = Form(request, schema, initial, revision=initial.get("revision", ""))

    def propose(values: dict[str, Any]) -> Proposal:
        return actions.propose(
            access, koordinator, name or values["name"], values, exists=bool(name), revision=form.revision
        )

    return reviewed_form(
        request, form, propose, partial(render_tab, request, koordinator, "profile_form", _TAB, name=name)
    )


@require_POST
def delete(request: HttpRequest, cluster: str, name: str) -> HttpResponse:
    return follow(actions.delete(*locate_koordinator(request, cluster, Role.OPERATOR), name))


class Profiles(DataclassListView):
    """The colocation profiles."""

    serializer_class = serializer_for(actions.ColocationProfile)
    filter_by = ("qos", "priority")
    search_in = order_by = ("name",)

    def get_queryset(self) -> Any:
        return actions.profiles_of(locate_koordinator(self.request, self.kwargs["cluster"])[1])


class Profile(APIView):
    @extend_schema(responses=serializer_for(actions.ColocationProfile))
    def get(self, request: Request, cluster: str, name: str) -> Response:
        """One colocation profile."""
        profile = actions.find_profile(locate_koordinator(request, cluster)[1], name)
        return with_etag(dataclass_response(profile), profile.revision)

    @extend_schema(
        request=actions.ProfileSchema,
        responses=PROPOSED | {200: serializer_for(actions.ProfilePreview)},
        parameters=[IF_MATCH, DRY_RUN],
    )
    def put(self, request: Request, cluster: str, name: str) -> Response:
        """Create or change a profile. A dry run lists the pods that it matches."""
        access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
        values = actions.ProfileSchema.checked(request.data).validated_data
        return answer(request, actions.propose(access, koordinator, name, values, revision=if_match(request)))

    @extend_schema(responses=ACCEPTED)
    def delete(self, request: Request, cluster: str, name: str) -> Response:
        """Delete the profile."""
        return accepted(actions.delete(*locate_koordinator(request, cluster, Role.OPERATOR), name))
