from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from console.operations.models import LogLine, Operation


class StepSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    state = serializers.CharField(help_text="pending, running, succeeded, failed, cancelled or skipped.")
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)


class OperationSerializer(serializers.ModelSerializer[Operation]):
    cluster = serializers.CharField(source="cluster_name")
    steps = StepSerializer(source="translated_steps", many=True)

    class Meta:
        model = Operation
        fields = [
            "id",
            "state",
            "message",
            "steps",
            "title",
            "kind",
            "cluster",
            "namespace",
            "target",
            "requested_by",
            "cancel_requested",
            "retry_of",
            "created_at",
            "started_at",
            "finished_at",
        ]


class LogLineSerializer(serializers.ModelSerializer[LogLine]):
    class Meta:
        model = LogLine
        fields = ["at", "text"]


ACCEPTED = {202: OperationSerializer}


def accepted(operation: Operation, **extra: Any) -> Response:
    """The 202 response to every request that starts an operation."""
    body = {**OperationSerializer(operation).data, **extra}
    return Response(body, status=202, headers={"Location": f"/api/v1/operations/{operation.pk}/"})
