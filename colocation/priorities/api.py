from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.pages import enter
from colocation.priorities import actions
from console.accounts.roles import Role
from console.web.pages import locate
from console.web.replies import reply, shape
from console.web.revisions import IF_MATCH, if_match, tagged


class PriorityClasses(APIView):
    @extend_schema(responses=shape(actions.PriorityClasses))
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """The priority classes that developers may use in this namespace."""
        found = actions.read(*locate(request, cluster), namespace)
        return tagged(reply(found), found.revision)

    @extend_schema(
        request=actions.PriorityClassesSchema, responses=shape(actions.PriorityClasses), parameters=[IF_MATCH]
    )
    def put(self, request: Request, cluster: str, namespace: str) -> Response:
        """Replace the list. Objects that exist stay as they are."""
        access, site = enter(request, cluster, Role.OPERATOR)
        names = actions.PriorityClassesSchema.checked(request.data).validated_data["allowed"]
        saved = actions.allow(access, site.cluster, namespace, names, if_match(request))
        return tagged(reply(saved), saved.revision)
