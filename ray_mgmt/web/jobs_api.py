"""The API's list of jobs, and one job by its name."""

from collections.abc import Sequence
from typing import Any

from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.serializers import FreshnessSerializer
from console.web.forms.serializers import FindingSerializer
from console.web.pages.rendering import locate
from ray_mgmt.history.api import PodStateSerializer
from ray_mgmt.objects.job_list import JobFilter, JobList, job_sources
from ray_mgmt.objects.jobs import Job, JobDetail, detail_of, find_job
from ray_mgmt.objects.list_api import POSITION_HELP


class JobSizeSerializer(serializers.Serializer[Any]):
    workers = serializers.IntegerField()
    cpu = serializers.FloatField(help_text="Cores that the head and the workers request.")
    memory = serializers.IntegerField(help_text="Bytes, likewise.")
    shared = serializers.BooleanField(help_text="Whether this, like `gpus`, is of a Ray cluster that is not its own.")


class JobSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    namespace = serializers.CharField()
    origin = serializers.CharField(help_text="`rayjob`, `submitted` (straight to Ray) or `script`.")
    status = serializers.CharField()
    owner = serializers.CharField(help_text="Empty unless it was created or sent through the console.")
    labels = serializers.DictField(child=serializers.CharField())
    created_at = serializers.DateTimeField()
    duration = serializers.SerializerMethodField(help_text="Seconds of its latest run. Null while it waits for one.")
    size = serializers.SerializerMethodField(help_text="Null once a Ray cluster that it shared is gone.")
    gpus = serializers.SerializerMethodField()
    run = serializers.UUIDField(source="run.pk", allow_null=True, help_text="Its latest.")
    queue_position = serializers.IntegerField(allow_null=True, help_text=POSITION_HELP)
    findings = FindingSerializer(many=True)

    def get_duration(self, job: Job) -> int | None:
        return None if job.duration is None else int(job.duration.total_seconds())

    @extend_schema_field(JobSizeSerializer(allow_null=True))
    def get_size(self, job: Job) -> Any:
        return self._size.to_representation({**size, "shared": job.is_shared}) if (size := job.size) else None

    @cached_property
    def _size(self) -> JobSizeSerializer:
        """One for all rows, since making a serializer costs more than using it."""
        return JobSizeSerializer()

    def get_gpus(self, job: Job) -> float | None:
        return size["gpus"] if (size := job.size) else None


class JobStateSerializer(serializers.Serializer[Any]):
    findings = FindingSerializer(many=True)
    exists = serializers.BooleanField(help_text="False once its RayJob, or the Ray cluster it was sent to, is deleted.")
    ended = serializers.BooleanField(help_text="Whether its last attempt has ended, and no other will come.")
    runs: Any = serializers.PrimaryKeyRelatedField(
        many=True, read_only=True, pk_field=serializers.UUIDField(), help_text="Oldest first."
    )
    pods = PodStateSerializer(many=True)
    page = serializers.CharField(source="job.url", help_text="The path of its page in the console.")


class JobDetailSerializer(JobStateSerializer, JobSerializer):
    def to_representation(self, instance: JobDetail) -> dict[str, Any]:
        return {**JobSerializer(instance.job).data, **JobStateSerializer(instance).data}


class JobListView(generics.ListAPIView[MirroredObject]):
    serializer_class = JobSerializer
    queryset = MirroredObject.objects.none()
    filterset_class = JobFilter

    def list_jobs(self, access: Access, clusters: Sequence[Cluster]) -> Response:
        rows, runs = job_sources(access, clusters)
        narrowed: Any = self.filter_queryset
        jobs: Any = JobList(access, clusters, narrowed(rows), narrowed(runs))
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(jobs), many=True).data)


class ClusterJobs(JobListView):
    """RayJobs and the jobs sent straight to Ray, newest first. `freshness` says whether the list is current."""

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        access, cluster = locate(request, kwargs["cluster"])
        response = self.list_jobs(access, [cluster])
        response.data["freshness"] = FreshnessSerializer(freshness(cluster, kinds.RAY_JOB.name)).data
        return response


class OneJob(APIView):
    @extend_schema(responses=JobDetailSerializer)
    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """The RayJob of this name, or else the latest job that had it, also if that has been deleted."""
        return Response(JobDetailSerializer(detail_of(find_job(*locate(request, cluster), namespace, name))).data)
