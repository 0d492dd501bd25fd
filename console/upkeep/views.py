from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.upkeep import heartbeats
from console.web.forms.serializers import FindingSerializer


# The usual answer to a session that has ended reloads the page, which would empty a form that is being filled in.
@login_not_required
@require_safe
def warnings(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return HttpResponse(status=403)
    findings = heartbeats.missing_process_findings(heartbeats.process_counts())
    return render(request, "parts/process_warnings.html", {"warnings": findings})


class HeadCountSerializer(serializers.Serializer[Any]):
    worker = serializers.IntegerField()
    beat = serializers.IntegerField()
    watcher = serializers.IntegerField()


class ConsoleHealthSerializer(serializers.Serializer[Any]):
    processes = HeadCountSerializer(help_text="How many of each are alive.")
    findings = FindingSerializer(many=True, help_text="The warnings that pages show.")


class Health(APIView):
    @extend_schema(responses=ConsoleHealthSerializer)
    def get(self, request: Request) -> Response:
        """Whether the console's own processes are running."""
        alive = heartbeats.process_counts()
        return Response(
            ConsoleHealthSerializer({"processes": alive, "findings": heartbeats.missing_process_findings(alive)}).data
        )
