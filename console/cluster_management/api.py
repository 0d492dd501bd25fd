from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management import actions, pod_security, removal
from console.cluster_management.namespaces import NewNamespace, create_namespace
from console.cluster_management.serializers import (
    CheckedClusterSerializer,
    ClusterChange,
    ClusterFilter,
    ClusterSerializer,
    ContextsSerializer,
    NewCluster,
    NewWaiver,
    RemovedClusterSerializer,
    RowFilter,
)
from console.clusters.models import Cluster
from console.clusters.rbac import SIZES, cluster_role_text
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube import kinds, local_config
from console.kube.connection import runs_in_cluster
from console.mirror.models import MirroredObject
from console.mirror.queries import find_namespace, namespace_rows, rows
from console.mirror.serializers import RowSerializer
from console.operations.serializers import ACCEPTED, accepted
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.parsers import JSONParser
from console.web.api.responses import FileView, dataclass_response, serializer_for
from console.web.pages.rendering import locate


class ClusterList(generics.ListAPIView[Cluster]):
    """The clusters on which the caller has a role."""

    serializer_class = ClusterSerializer
    filterset_class = ClusterFilter
    queryset = Cluster.objects.none()

    def get_queryset(self) -> QuerySet[Cluster]:
        return Access.of(self.request).clusters()

    @extend_schema(
        request=NewCluster,
        responses={201: ClusterSerializer},
        description="Add a cluster. One that was removed gets back what was kept of it.",
    )
    def post(self, request: Request) -> Response:
        access = Access.of(request)
        access.require(Role.ADMINISTRATOR)
        form = NewCluster.checked(request.data)
        cluster = actions.add_cluster(
            access,
            credentials=form.required_credentials(),
            restore=form.validated_data.get("restore"),
            **form.details(),
        )
        return Response(ClusterSerializer(cluster).data, status=201)


class ClusterDetail(APIView):
    @extend_schema(responses=ClusterSerializer)
    def get(self, request: Request, cluster: str) -> Response:
        """One cluster."""
        found = Access.of(request).cluster(cluster)
        return with_etag(Response(ClusterSerializer(found).data), actions.cluster_revision(found))

    @extend_schema(request=ClusterChange, responses=ClusterSerializer, parameters=[IF_MATCH])
    def patch(self, request: Request, cluster: str) -> Response:
        """Change the name or another setting, or replace the credentials. History and grants stay."""
        access, found = locate(request, cluster)
        access.require(Role.ADMINISTRATOR)
        form = ClusterChange.checked(request.data)
        actions.update_cluster(
            access,
            found,
            credentials=form.credentials(),
            revision=if_match(request),
            same_cluster_only=not form.validated_data.get("rebuilt"),
            **form.details(),
        )
        return with_etag(Response(ClusterSerializer(found).data), actions.cluster_revision(found))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, cluster: str) -> Response:
        """Remove the cluster, its credentials and its grants. The rest is kept, and nothing in it is touched."""
        actions.remove_cluster(*locate(request, cluster))
        return Response(status=204)


class RemovedClusterList(generics.ListAPIView[Cluster]):
    """The removed clusters whose history, schedules, templates and settings are kept."""

    serializer_class = RemovedClusterSerializer
    filterset_class = ClusterFilter
    queryset = Cluster.objects.none()

    def get_queryset(self) -> QuerySet[Cluster]:
        return removal.removed_clusters(Access.of(self.request))


class RemovedClusterDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Erase all that is kept of a removed cluster. This cannot be undone."""
        access = Access.of(request)
        actions.erase_cluster(access, removal.find_removed(access, id))
        return Response(status=204)


class ClusterCheckDetail(APIView):
    @extend_schema(responses=CheckedClusterSerializer)
    def get(self, request: Request, cluster: str) -> Response:
        """What the latest check found."""
        access, found = locate(request, cluster)
        return Response(CheckedClusterSerializer(found, context={"check": actions.latest_check(access, found)}).data)

    @extend_schema(request=None, responses=CheckedClusterSerializer)
    def post(self, request: Request, cluster: str) -> Response:
        """Test the credential's permissions, and what else the console needs of the cluster. Nothing is changed."""
        access, found = locate(request, cluster)
        return Response(CheckedClusterSerializer(found, context={"check": actions.check_cluster(access, found)}).data)


class NodeList(generics.ListAPIView[MirroredObject]):
    """The cluster's nodes."""

    serializer_class = RowSerializer
    filterset_class = RowFilter
    queryset = MirroredObject.objects.none()

    def get_queryset(self) -> QuerySet[MirroredObject]:
        access, cluster = locate(self.request, self.kwargs["cluster"])
        access.require(Role.VIEWER, cluster)
        return rows(cluster, kinds.NODE.name).order_by("name")


class NamespaceList(generics.ListAPIView[MirroredObject]):
    """The namespaces that the caller may see."""

    parser_classes = [JSONParser, MultiPartParser]
    serializer_class = RowSerializer
    filterset_class = RowFilter
    queryset = MirroredObject.objects.none()

    def get_queryset(self) -> QuerySet[MirroredObject]:
        return namespace_rows(*locate(self.request, self.kwargs["cluster"]))

    @extend_schema(request=NewNamespace, responses=ACCEPTED, description="Create a namespace, with a quota.")
    def post(self, request: Request, cluster: str) -> Response:
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        return accepted(create_namespace(access, found, **NewNamespace.checked(request.data).validated_data))


class NamespaceDetail(APIView):
    @extend_schema(responses=RowSerializer)
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """One namespace."""
        return Response(RowSerializer(find_namespace(*locate(request, cluster), namespace)).data)


class PodSecurityDetail(APIView):
    @extend_schema(responses=serializer_for(pod_security.PodSecurity))
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """Whether Pod Security is enforced there, or was waived and why."""
        return dataclass_response(pod_security.status_of(*locate(request, cluster), namespace))


class WaiverDetail(APIView):
    @extend_schema(request=NewWaiver, responses=ACCEPTED)
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        """Waive Pod Security there, on the record."""
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        return accepted(pod_security.waive(access, found, namespace, **NewWaiver.checked(request.data).validated_data))

    @extend_schema(responses=ACCEPTED)
    def delete(self, request: Request, cluster: str, namespace: str) -> Response:
        """End the waiver, or try again to turn Pod Security on."""
        return accepted(pod_security.end_waiver(*locate(request, cluster), namespace))


class LeastRole(FileView):
    @extend_schema(responses={(200, "application/yaml"): str})
    def get(self, request: Request, size: str) -> HttpResponse:
        """The least ClusterRole that the console's credential needs, in the size `ray` or `addons`."""
        if size not in SIZES:
            raise Missing(_("The sizes are: %(sizes)s.") % {"sizes": ", ".join(SIZES)})
        headers = {"Content-Disposition": f'attachment; filename="raydeck-{size}.yaml"'}
        return HttpResponse(cluster_role_text(size), "application/yaml", headers=headers)


class LocalContexts(APIView):
    @extend_schema(responses=ContextsSerializer)
    def get(self, request: Request) -> Response:
        """The ways to add a cluster that need no upload."""
        Access.of(request).require(Role.ADMINISTRATOR)
        contexts = local_config.context_names(local_config.kubeconfig_paths())
        return Response({"contexts": contexts, "in_cluster": runs_in_cluster()})
