"""The API routes that create Ray objects from fields, and those of templates."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.parsers import JSONParser
from console.web.api.responses import DataclassListView, FileView, dataclass_response, serializer_for
from console.web.forms.serializers import flag
from console.web.pages.rendering import locate
from ray_mgmt.core.workloads import RAY_JOBS, WORKLOADS
from ray_mgmt.create import draft_sources, template_serializers, templates
from ray_mgmt.create.choices import Choices, choices_in, volcano_queues
from ray_mgmt.create.draft_sources import first_draft
from ray_mgmt.create.drafts import job_code
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.edit import OfferedGpuKind
from ray_mgmt.create.drafts.gpus import images_without_cuda
from ray_mgmt.create.drafts.scripts import script_faults
from ray_mgmt.create.gpu_kinds import gpu_kinds
from ray_mgmt.create.manifests_api import CREATED, DRY_RUN, FormDryRunSerializer, create_or_check
from ray_mgmt.create.secrets_and_volumes import REFERENCED_KINDS, existing_names
from ray_mgmt.create.serializers import FORMS, unused_fields
from ray_mgmt.create.views import download
from ray_mgmt.objects.list_api import WorkloadList


class NameSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()


def draft_by_fields(access: Access, cluster: Cluster, plural: str, fields: Any) -> Draft:
    schema = FORMS[plural].checked(fields)
    given = schema.validated_data
    start = {name: given.get(name, "") for name in ("template", "clone")}
    draft = first_draft(access, cluster, WORKLOADS[plural], given.get("namespace", "default"), **start)
    return draft_sources.with_fields(access, cluster, draft, schema)


class Workloads(WorkloadList):
    """The {kind}s that the caller may see, newest first. `freshness` says whether the list is current."""

    def post(self, request: Request, cluster: str, plural: str) -> Response:
        """Create a {kind}. What is left out is as in the form, or in the `template` or the object to `clone`."""
        access, found = locate(request, cluster)
        access.require_somewhere(Role.DEVELOPER, found)
        draft = draft_by_fields(access, found, plural, request.data)
        draft.require_complete()
        facts = draft_sources.cluster_facts(access, found, draft.values["namespace"])
        findings = [*job_code.unused_requirements(draft.values, facts), *unused_fields(request.data, draft.values)]
        findings += job_code.unused_script(draft.values) if draft.workload is RAY_JOBS else []
        findings += images_without_cuda(draft.values)
        findings += script_faults(draft.values.get("script", ""), draft.values.get("import_path", ""))
        shown = {"yaml": draft.text} if flag(request, "dry_run") else {}
        return create_or_check(request, cluster, draft.manifests(), extra_findings=findings, **shown)


class NamespaceChoices(APIView):
    @extend_schema(responses=serializer_for(Choices))
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """What the caller's new objects start from in this namespace, and what its forms offer."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        return dataclass_response(choices_in(access, found, namespace))


class VolcanoQueues(DataclassListView):
    """What a new object's `queue` takes. It is empty unless KubeRay's batch scheduler is Volcano."""

    serializer_class = NameSerializer

    def get_queryset(self) -> Any:
        return [{"name": name} for name in volcano_queues(*locate(self.request, self.kwargs["cluster"]))]


class GpuKinds(DataclassListView):
    """The kinds of GPU that the nodes have, and how many are free. A new object's `gpu_kind` takes `id` or `name`."""

    serializer_class = serializer_for(OfferedGpuKind)
    filter_by = ("resource", "accelerator_type")
    search_in = ("name",)
    order_by = ("name", "free", "total")

    def get_queryset(self) -> Any:
        return gpu_kinds(*locate(self.request, self.kwargs["cluster"]))


class ReferencedObjects(DataclassListView):
    """The names of the namespace's {kind}s, read from the cluster itself."""

    serializer_class = NameSerializer
    parser_classes = [JSONParser, MultiPartParser]

    def get_queryset(self) -> Any:
        route = self.kwargs
        kind = REFERENCED_KINDS[route["plural"]].kind
        names = existing_names(*locate(self.request, route["cluster"]), route["namespace"], kind)
        return [{"name": name} for name in names]

    def post(self, request: Request, cluster: str, namespace: str, plural: str) -> Response:
        """Create a {kind}, from JSON or a multipart form."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        return create_or_check(request, cluster, REFERENCED_KINDS[plural].checked(request.data).manifests(), namespace)


def creating(view: type[Workloads | ReferencedObjects], schema: type[Any]) -> Any:
    """The view with one kind's request body, and its name for `{kind}`, for the API's description."""
    listing, creation = (str(part.__doc__).format(kind=schema.kind.name) for part in (view, view.post))
    responses = CREATED | ({200: FormDryRunSerializer} if view is Workloads else {})
    post = extend_schema(request=schema, responses=responses, parameters=[DRY_RUN], description=creation)
    of_kind: Any = extend_schema_view(post=post)(type(f"{schema.kind.name}List", (view,), {"__doc__": listing}))
    return of_kind.as_view()


class Templates(DataclassListView):
    """The templates saved in the namespaces where the caller is a developer, then the starters."""

    serializer_class = template_serializers.TemplateSerializer
    filter_by = ("namespace", "kind")
    search_in = ("name", "title", "description")
    order_by = ("name", "namespace", "kind")

    def get_queryset(self) -> Any:
        return templates.templates(*locate(self.request, self.kwargs["cluster"]))


class Starter(APIView):
    @extend_schema(responses=template_serializers.TemplateDetailSerializer)
    def get(self, request: Request, cluster: str, name: str, namespace: str = "") -> Response:
        """One template, with its YAML."""
        template, draft = templates.open_template(*locate(request, cluster), f"{namespace}/{name}".removeprefix("/"))
        return with_etag(
            Response(template_serializers.TemplateDetailSerializer(template, context={"draft": draft}).data),
            template.revision,
        )


class SavedTemplate(Starter):
    @extend_schema(
        request=template_serializers.NewTemplate,
        responses=template_serializers.TemplateSerializer,
        parameters=[IF_MATCH],
    )
    def put(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """Save a template, or replace the one of this name."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        given = template_serializers.NewTemplate.checked(request.data).validated_data
        draft = Draft.read(given["manifests"]).placed(namespace)
        saved = templates.save_template(
            access, found, draft, name=name, description=given["description"], revision=if_match(request)
        )
        return with_etag(Response(template_serializers.TemplateSerializer(saved).data), saved.revision)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """Delete the template."""
        templates.delete_template(*locate(request, cluster), f"{namespace}/{name}")
        return Response(status=204)


class Export(FileView):
    @extend_schema(responses={(200, "application/yaml"): str})
    def get(self, request: Request, **route: str) -> HttpResponse:
        """The object as its author would have written it, after the ConfigMaps that it uses."""
        return download(request, **route)
