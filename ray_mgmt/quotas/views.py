"""The quota's cards on the namespaces' pages, its form, and its API route."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.proposals import PROPOSED, answer, reviewed_form
from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.namespace_views import page_of_namespaces
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.freshness import freshness
from console.operations.views import follow
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DRY_RUN, dataclass_response, serializer_for
from console.web.forms.form import Form, Refusable
from console.web.pages.rendering import locate, render_page
from ray_mgmt.quotas import actions
from ray_mgmt.quotas.mirrored import offered_resources
from ray_mgmt.quotas.queries import QuotaStatus, quota_status, quota_summaries
from ray_mgmt.quotas.quota import Quota
from ray_mgmt.quotas.serializers import QuotaChange

_READ = (kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUEUE, kinds.LOCAL_QUEUE)


def card(request: HttpRequest, cluster: Cluster | None) -> str:
    assert cluster
    assert request.resolver_match
    access, namespace = Access.of(request), request.resolver_match.kwargs["namespace"]
    quota, status = quota_status(access, cluster, namespace)
    states = (freshness(cluster, kind.name) for kind in _READ)
    context = {
        "cluster": cluster,
        "namespace": namespace,
        "status": status,
        "has_quota": quota != Quota(),
        "is_operator": access.can(Role.OPERATOR, cluster),
        # The page itself says when the whole cluster is out of date.
        "unread": next((state for state in states if state.state in {"loading", "failing"}), None),
    }
    return render_to_string("ray/quotas/card.html", context, request)


def list_card(request: HttpRequest, cluster: Cluster | None) -> str:
    assert cluster
    summaries = quota_summaries(cluster, [row.name for row in page_of_namespaces(request, cluster)])
    if not summaries:
        return ""
    return render_to_string("ray/quotas/list_card.html", {"cluster": cluster, "summaries": summaries}, request)


def edit(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, found = locate(request, cluster)
    access.require(Role.OPERATOR, found)
    quota, status = quota_status(access, found, namespace)
    initial = {name: value for name, value in quota.as_json().items() if value is not None}
    form = Form(request, QuotaChange, initial, revision=quota.revision)

    def page(**context: object) -> HttpResponse:
        context |= {
            "namespace": namespace,
            "status": status,
            "offered": [name for name in offered_resources(found) if not name.startswith("kubernetes.io/")],
        }
        return render_page(request, "ray/quotas/form.html", context, found, section="namespaces")

    return reviewed_form(
        request, form, lambda values: actions.propose(access, found, namespace, Quota.read(values), form.revision), page
    )


def remove(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, found = locate(request, cluster)
    form, proposal = Refusable(), None
    access.require(Role.OPERATOR, found)
    with form.showing_problems():
        proposal = actions.propose(access, found, namespace, Quota())
        if request.method == "POST":
            return follow(proposal.start())
    context = {"namespace": namespace, "form": form, "proposal": proposal}
    return render_page(request, "ray/quotas/remove.html", context, found, section="namespaces")


class QuotaDetail(APIView):
    @extend_schema(responses=serializer_for(QuotaStatus))
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        """The quota with its use and what is waiting, and every other queue and ResourceQuota of the namespace."""
        quota, status = quota_status(*locate(request, cluster), namespace)
        return with_etag(dataclass_response(status), quota.revision)

    @extend_schema(request=QuotaChange, responses=PROPOSED, parameters=[DRY_RUN, IF_MATCH])
    def put(self, request: Request, cluster: str, namespace: str) -> Response:
        """Replace the quota. With Kueue it becomes a queue, and without it a ResourceQuota."""
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        quota = Quota.read(QuotaChange.checked(request.data).validated_data)
        return answer(request, actions.propose(access, found, namespace, quota, if_match(request)))

    @extend_schema(responses=PROPOSED, parameters=[DRY_RUN, IF_MATCH])
    def delete(self, request: Request, cluster: str, namespace: str) -> Response:
        """Lift every limit. A queue stays until nothing is in it."""
        return answer(request, actions.propose(*locate(request, cluster), namespace, Quota(), if_match(request)))
