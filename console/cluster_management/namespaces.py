"""Creating a namespace, with a quota."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from django.urls import reverse
from rest_framework import serializers

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import asking_cluster, refusal
from console.kube import kinds
from console.kube.connection import own_namespace
from console.kube.errors import ApiError
from console.mirror.queries import has_labels, rows, wait_for_mirror
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from console.web.forms.serializers import CpuField, LabelField, MemoryField, Schema

QUOTA_SETTERS: list[Callable[[Run, str, Mapping[str, Any]], None]] = []
"""A higher layer knows what enforces a quota. Its function gets the namespace and the values of `QuotaFields`."""
_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True, "style": {"placeholder": gettext_lazy("No limit")}}
_CHART_LABELS = {"app.kubernetes.io/name": "raydeck"}


class NamespaceParams(TypedDict):
    name: str
    quota: dict[str, Any]
    """The values of `QuotaFields`."""


class QuotaFields(Schema):
    cpu = CpuField(label=gettext_lazy("CPUs"), **_OPTIONAL)
    memory = MemoryField(label=gettext_lazy("Memory"), **_OPTIONAL)
    gpus = serializers.IntegerField(label=gettext_lazy("NVIDIA GPUs"), min_value=0, max_value=10**6, **_OPTIONAL)
    storage = MemoryField(
        label=gettext_lazy("Storage"),
        error_messages={"invalid": gettext_lazy("Write an amount of storage above zero, such as 500Gi or 2Ti.")},
        **_OPTIONAL,
    )
    pods = serializers.IntegerField(label=gettext_lazy("Pods"), min_value=0, max_value=10**6, **_OPTIONAL)


class NewNamespace(QuotaFields):
    """The quota is on what its pods and claims request in all. What is left out is not limited."""

    name = LabelField(label=gettext_lazy("Name"))


def create_namespace(access: Access, cluster: Cluster, name: str, **quota: Any) -> Operation:
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        if client.find(kinds.NAMESPACE, "", name):
            message = _("There is already a namespace called “%(name)s”.") % {"name": name}
            raise refusal("name", message, "name-taken")
    quota = {key: amount for key, amount in quota.items() if amount is not None}
    return start(
        access,
        CREATE_NAMESPACE,
        cluster,
        role=Role.OPERATOR,
        target=f"{kinds.NAMESPACE.name}/{name}",
        title=_("Create the namespace %(name)s") % {"name": name},
        params=NamespaceParams(name=name, quota=quota),
        link=reverse("namespace", args=[cluster.name, name]),
        after={"quota": quota},
    )


def _create(run: Run[NamespaceParams]) -> None:
    name = run.params["name"]
    try:
        run.client.create(
            kinds.NAMESPACE, {"apiVersion": "v1", "kind": kinds.NAMESPACE.name, "metadata": {"name": name}}
        )
    except ApiError as error:
        if error.status != 409:
            raise


def _set_quota(run: Run[NamespaceParams]) -> None:
    name, quota = run.params["name"], run.params["quota"]
    for set_quota in QUOTA_SETTERS if quota else []:
        set_quota(run, name, quota)
    wait_for_mirror(rows(run.cluster, kinds.NAMESPACE.name).filter(name=name).exists)
    run.say(_("Created the namespace %(name)s.") % {"name": name})


CREATE_NAMESPACE = Procedure[NamespaceParams](
    "namespace.create",
    steps=(
        Step("create", gettext_lazy("Create the namespace"), _create),
        Step("quota", gettext_lazy("Set its quota"), _set_quota),
    ),
)


def holds_console(cluster: Cluster, namespace: str) -> str | None:
    """Why the namespace is reserved, if the console itself runs there."""
    # The cluster that it runs in may also have been added by a kubeconfig.
    deployed = rows(cluster, kinds.DEPLOYMENT.name).filter(has_labels(_CHART_LABELS), namespace=namespace)
    if (cluster.source == Cluster.Source.IN_CLUSTER and namespace == own_namespace()) or deployed.exists():
        return _("The console itself runs in %(namespace)s.") % {"namespace": namespace}
    return None
