from typing import Any

from rest_framework import serializers

from console.mirror.models import MirroredObject


class RowSerializer(serializers.ModelSerializer[MirroredObject]):
    summary = serializers.DictField(help_text="The columns of `kubectl get` for this kind.")

    class Meta:
        model = MirroredObject
        fields = ["kind", "namespace", "name", "uid", "status", "created_at", "summary"]


class FreshnessSerializer(serializers.Serializer[Any]):
    state = serializers.CharField(help_text="live, loading, absent (no such kind), failing, unreachable or stale.")
    message = serializers.CharField()
    as_of = serializers.DateTimeField(allow_null=True)
