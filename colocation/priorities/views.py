"""The page and the API route of a namespace's allowed priority classes."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core import reclaimed
from colocation.core.pages import locate_koordinator
from colocation.core.summaries import PriorityClassSummary
from colocation.priorities import actions
from console.accounts.roles import Role
from console.core.messages import gettext as _
from console.kube.kinds import PRIORITY_CLASS
from console.mirror.queries import rows
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import dataclass_response, serializer_for
from console.web.forms.form import Form
from console.web.pages.rendering import locate, render_page


def edit(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    held = actions.read(access, koordinator.cluster, namespace)
    form = Form(request, actions.PriorityClassesSchema, vars(held), revision=held.revision)
    if form.is_valid():
        with form.showing_problems():
            actions.allow(access, koordinator.cluster, namespace, form.cleaned["allowed"], form.revision)
            messages.success(request, _("Saved."))
            return redirect("namespaces", cluster)
    found = rows(koordinator.cluster, PRIORITY_CLASS.name).exclude(name__startswith="system-")
    summaries = {row.name: PriorityClassSummary.of(row) for row in found.exclude(name=reclaimed.CLASS_NAME)}
    classes = sorted(summaries.items(), key=lambda item: -item[1].value)
    context = {"form": form, "namespace": namespace, "classes": classes}
    return render_page(request, "colocation/priority_classes.html", context, koordinator.cluster, section="namespaces")


class PriorityClassesView(APIView):
    @extend_schema(responses=serializer_for(actions.PriorityClasses))
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """The priority classes that developers may use in this namespace."""
        found = actions.read(*locate(request, cluster), namespace)
        return with_etag(dataclass_response(found), found.revision)

    @extend_schema(
        request=actions.PriorityClassesSchema, responses=serializer_for(actions.PriorityClasses), parameters=[IF_MATCH]
    )
    def put(self, request: Request, cluster: str, namespace: str) -> Response:
        """Replace the list. Objects that exist stay as they are."""
        access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
        names = actions.PriorityClassesSchema.checked(request.data).validated_data["allowed"]
        saved = actions.allow(access, koordinator.cluster, namespace, names, if_match(request))
        return with_etag(dataclass_response(saved), saved.revision)
