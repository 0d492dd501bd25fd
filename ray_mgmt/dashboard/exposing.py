"""Creating and removing the NodePort Service of a Ray cluster's Dashboard."""

from typing import Any, TypedDict

from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Missing, Refused, asking_cluster, refusal
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object, controller_uid, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows, wait_for_mirror
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Params, Procedure, Step
from console.operations.run import Run, StepFailed
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.dashboard.node_ports import EXPOSES_LABEL, Exposure, head_selector
from ray_mgmt.isolation import applying
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.exposure import CONSENT_ANNOTATION, consent_on
from ray_mgmt.preflight.exposure_consent import CODE, asks_for_token_now


class ExposeParams(TypedDict):
    service: Object


class UnexposeParams(TypedDict):
    """Of the Service."""

    name: str
    uid: str


def service_for(ray_cluster: MirroredObject, node_port: int | None, *, without_token: bool) -> Object:
    """The Ray cluster owns it, so it is deleted too and cannot open a later Ray cluster of the same name."""
    kind, number = kinds.RAY_CLUSTER, RayClusterSummary.of(ray_cluster).dashboard_port
    owner = {"apiVersion": kind.api_version, "kind": kind.name, "name": ray_cluster.name, "uid": ray_cluster.uid}
    port = {"name": "dashboard", "port": number, "targetPort": number} | ({"nodePort": node_port} if node_port else {})
    return {
        "apiVersion": "v1",
        "kind": kinds.SERVICE.name,
        "metadata": {
            "name": f"{ray_cluster.name}-dashboard",
            "namespace": ray_cluster.namespace,
            "labels": {EXPOSES_LABEL: "dashboard"},
            "annotations": {CONSENT_ANNOTATION: ray_cluster.name} if without_token else {},
            "ownerReferences": [owner | {"controller": True}],
        },
        "spec": {"type": "NodePort", "selector": head_selector(ray_cluster.name), "ports": [port]},
    }


def expose(ray: RayObject, node_port: int | None = None, open_without_token: str = "") -> Operation:
    """`open_without_token` is the Ray cluster's name, as the operator has typed it."""
    ray.access.require(Role.OPERATOR, ray.cluster)
    service = service_for(ray.row, node_port, without_token=open_without_token == ray.row.name)
    with asking_cluster(), client_for(ray.cluster) as client:
        _dry_run(client, service)
        if objection := _lacks_consent(client, ray.cluster, service):
            raise refusal("open_without_token", objection, CODE)
    title = _("Open the Dashboard of %(name)s on a node port") % {"name": ray.row.name}
    name, params = service["metadata"]["name"], ExposeParams(service=service)
    return _start(ray, EXPOSE, name, title, params, node_port, without_token=bool(consent_on(service)))


def unexpose(ray: RayObject, service: str) -> Operation:
    ray.access.require(Role.OPERATOR, ray.cluster)
    found = next((item for item in Exposure(ray, ray.row).node_ports if item.service == service), None)
    if found is None:
        raise Missing(_("No Service called “%(name)s” opens this Dashboard on a node port.") % {"name": service})
    if not found.removable:
        message = _("%(name)s is kept up by its owner. For the head's own Service, that follows from serviceType.")
        raise Conflict(message % {"name": service})
    title = _("Remove the Service %(name)s") % {"name": service}
    return _start(
        ray, UNEXPOSE, service, title, UnexposeParams(name=service, uid=found.uid), found.node_port, without_token=False
    )


def _start(
    ray: RayObject,
    procedure: Procedure[Params, Any],
    name: str,
    title: str,
    params: Params,
    port: int | None,
    *,
    without_token: bool,
) -> Operation:
    return start(
        ray.access,
        procedure,
        ray.cluster,
        role=Role.OPERATOR,
        namespace=ray.row.namespace,
        target=f"{ray.row.namespace}/Service/{name}",
        title=title,
        params=params,
        link=ray.url,
        after={"ray_cluster": ray.row.name, "node_port": port, "without_token": without_token},
    )


def _dry_run(client: Client, service: Object) -> None:
    meta = service["metadata"]
    if client.find(kinds.SERVICE, meta["namespace"], meta["name"]):
        raise Conflict(_("There is already a Service called %(name)s.") % meta)
    try:
        client.create(kinds.SERVICE, service, dry_run=True)
    except ApiError as error:
        if error.status != 422:
            raise
        raise Refused(
            Finding(
                code="invalid",
                field="node_port" if cause.get("field", "").endswith("nodePort") else "",
                message=cause.get("message", ""),
            )
            for cause in error.causes or [{"message": str(error)}]
        ) from error


def _lacks_consent(client: Client, cluster: Cluster, service: Object) -> str:
    """Why the Service may not be created, if it may not."""
    name = dig(service, "metadata", "ownerReferences", 0, "name")
    live = client.find(kinds.RAY_CLUSTER, service["metadata"]["namespace"], name)
    if consent_on(service) or (live and asks_for_token_now(cluster, live)):
        return ""
    message = _("%(name)s is not known to ask for a token, so anyone could run code on it. To open it, type its name.")
    return message % {"name": name}


def _create(run: Run[ExposeParams]) -> None:
    desired = run.params["service"]
    if objection := _lacks_consent(run.client, run.cluster, desired):
        raise StepFailed(objection)
    namespace, name = run.operation.namespace, desired["metadata"]["name"]
    service = run.client.find(kinds.SERVICE, namespace, name) or run.client.create(kinds.SERVICE, desired)
    if controller_uid(service) != controller_uid(desired):
        raise StepFailed(_("%(name)s has been created by someone else meanwhile.") % {"name": f"Service {name}"})
    wait_for_mirror(rows(run.cluster, kinds.SERVICE.name).filter(uid=service["metadata"]["uid"]).exists)
    applying.ensure(run, namespace)
    port = dig(service, "spec", "ports", 0, "nodePort")
    run.say(_("The Dashboard is open on port %(port)s of every node.") % {"port": port})


def _remove(run: Run[UnexposeParams]) -> None:
    uid = run.params["uid"]
    run.client.delete(kinds.SERVICE, run.operation.namespace, run.params["name"], uid=uid)
    wait_for_mirror(lambda: not rows(run.cluster, kinds.SERVICE.name).filter(uid=uid).exists())
    applying.ensure(run, run.operation.namespace)
    run.say(_("Removed the Service %(name)s.") % run.params)


EXPOSE = Procedure[ExposeParams]("ray.expose", steps=(Step("create", gettext_lazy("Create the Service"), _create),))
UNEXPOSE = Procedure[UnexposeParams](
    "ray.unexpose", steps=(Step("remove", gettext_lazy("Remove the Service"), _remove),)
)
