from dataclasses import replace
from typing import Any

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.amounts import RESOURCES, Amounts
from colocation.proposals import PROPOSED, answer
from colocation.site import Site
from console.accounts.roles import Role
from console.web.pages import locate
from console.web.replies import DRY_RUN, reply, shape
from console.web.revisions import IF_MATCH, if_match, revision_of, tagged
from console.web.schemas import CpuField, MemoryField, Schema
from ray_mgmt.changes.groups import group_of
from ray_mgmt.changes.views import find_to_change
from ray_mgmt.fields import placement_fields
from ray_mgmt.reclaim.groups import propose_switch
from ray_mgmt.reclaim.marks import is_reclaimed
from ray_mgmt.reclaim.report import ReclaimReport, report_on
from ray_mgmt.reclaim.room import ReclaimedRoom, room_for, why_no_room
from ray_mgmt.views import find_ray_object


class WorkerSize(Schema):
    cpu = CpuField()
    memory = MemoryField()
    head_cpu = CpuField(required=False, allow_blank=True)
    head_memory = MemoryField(required=False, allow_blank=True)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | placement_fields()


class ReclaimSwitch(Schema):
    reclaimed = serializers.BooleanField(label=_("Run on reclaimed capacity"))


class Room(APIView):
    @extend_schema(parameters=[WorkerSize], responses=shape(ReclaimedRoom))
    def get(self, request: Request, cluster: str) -> Response:
        """How many workers of one size fit on reclaimed capacity now, and whether a head has room."""
        access, found = locate(request, cluster)
        access.require_somewhere(Role.DEVELOPER, found)
        size = WorkerSize.checked(request.query_params).validated_data
        site = Site(found)
        room = room_for(site, Amounts.of(size), size.get("node_selector", {}), size.get("tolerations", []))
        if not room.obstacle and (
            head := {name: size[f"head_{name}"] for name in RESOURCES if size.get(f"head_{name}")}
        ):
            # The worker's selector need not be the head's. Pre-flight goes by the head's own.
            spec = {"containers": [{"resources": {"requests": head}}], "tolerations": size.get("tolerations", [])}
            room = replace(room, head=why_no_room(site, [spec]))
        return reply(room)


class Report(APIView):
    @extend_schema(responses=shape(ReclaimReport))
    def get(self, request: Request, **route: str) -> Response:
        """Whether its reclaimed workers really have batch resources, and whether they are throttled or evicted."""
        return reply(report_on(find_ray_object(request, **route)) or ReclaimReport([], [], []))


class Switch(APIView):
    @extend_schema(responses=ReclaimSwitch)
    def get(self, request: Request, group: str, **route: str) -> Response:
        on = is_reclaimed(group_of(find_ray_object(request, **route).row.body, group))
        return tagged(Response({"reclaimed": on}), revision_of(on))

    @extend_schema(request=ReclaimSwitch, responses=PROPOSED, parameters=[IF_MATCH, DRY_RUN])
    def put(self, request: Request, group: str, **route: str) -> Response:
        """Move a worker group to reclaimed capacity, or back. Pods that run are then outdated."""
        ray = find_to_change(request, **route)
        on = ReclaimSwitch.checked(request.data).validated_data["reclaimed"]
        return answer(request, propose_switch(ray, group, on=on, revision=if_match(request)))
