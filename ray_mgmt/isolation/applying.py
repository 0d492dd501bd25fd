"""Keeping the NetworkPolicies and the admission policy in place for every namespace that has developers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypedDict

from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.actions import check_permissions
from console.clusters.models import Cluster
from console.clusters.rbac import Feature, by_feature
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Problem, explain
from console.database.locks import atomic_with_lock
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.objects import Object, dig, merged, selects
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import has_labels, rows, wait_for_mirror
from console.mirror.summaries import ControllerSummary
from console.operations.actions import start
from console.operations.models import Operation, State
from console.operations.procedures import Params, Procedure, Step
from console.operations.run import Empty, Run
from ray_mgmt.core.head import serve_port
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.diagnosis.operators import installed_operators
from ray_mgmt.isolation import admission_policy
from ray_mgmt.isolation.mirrored import IngressSummary, NetworkPolicySummary, admission_specs, outside_services
from ray_mgmt.isolation.network_policies import (
    ADDITION_LABELS,
    MANAGED_LABELS,
    OpenPorts,
    Pods,
    Published,
    desired_specs,
    ingress_spec,
    published_specs,
    tcp,
)
from ray_mgmt.preflight.exposure import OutsideService, asks_for_token, consent_on, covers

RETRY_AFTER = timedelta(minutes=10)
_LABEL = {admission_policy.NAMESPACE_LABEL: "true"}
_READ = (kinds.NAMESPACE.name, kinds.DEPLOYMENT.name, kinds.SERVICE.name, kinds.RAY_CLUSTER.name)
_ADMISSION_TARGET = f"{kinds.ADMISSION_POLICY.name}/{admission_policy.NAME}"


class NamespaceParams(TypedDict):
    name: str


@dataclass(frozen=True)
class PolicyState:
    state: Literal["applied", "pending", "failed", "unavailable", "not_needed"]
    problem: str = ""


@dataclass(frozen=True)
class Policies:
    """The policies that a cluster should have, and those that it has. From the mirror."""

    cluster: Cluster

    @cached_property
    def namespaces(self) -> dict[str, bool]:
        """Those to isolate, and whether each has its label yet. A labelled one stays, as its pods run on."""
        granted = self.cluster.grants.filter(role=Role.DEVELOPER).values("namespace")
        found = rows(self.cluster, kinds.NAMESPACE.name).filter(Q(name__in=granted) | has_labels(_LABEL))
        return {row.name: selects(_LABEL, row.labels) for row in found.exclude(status="Terminating").order_by("name")}

    def desired(self, namespace: str, present: Mapping[str, tuple[bool, Object]]) -> dict[str, Object]:
        """`present` has each policy there by name: whether it is the console's, and its spec."""
        others = [spec for _name, (ours, spec) in sorted(present.items()) if not ours]
        published = published_specs(self._published(namespace))
        return desired_specs(self._operators, self._open_ports(namespace), others) | published

    def is_current(self, namespace: str) -> bool:
        present = self._present[namespace]
        applied = {name: spec for name, (ours, spec) in present.items() if ours}
        return self.namespaces.get(namespace, True) and applied == self.desired(namespace, present)

    def network_state(self, namespace: str) -> PolicyState:
        if self._watch_problem:
            return PolicyState("failed", self._watch_problem)
        return PolicyState("applied") if self.is_current(namespace) else self._unapplied(_target(namespace))

    @cached_property
    def admission_state(self) -> PolicyState:
        watches = [freshness(self.cluster, kind.name) for kind in admission_policy.SPECS]
        if any(watch.state == "absent" for watch in watches):
            return PolicyState("unavailable", _("Admission policies need Kubernetes 1.30 or later."))
        if failing := next((watch for watch in watches if watch.state == "failing"), None):
            return PolicyState("failed", failing.message)
        if all(
            any(_includes(live, spec) for live in admission_specs(self.cluster, kind))
            for kind, spec in admission_policy.SPECS.items()
        ):
            return PolicyState("applied")
        return self._unapplied(_ADMISSION_TARGET) if self.namespaces else PolicyState("not_needed")

    def _unapplied(self, target: str) -> PolicyState:
        last = _attempts(self.cluster, target).exclude(finished_at=None).first()
        return PolicyState("failed", last.message) if last and last.state == State.FAILED else PolicyState("pending")

    @cached_property
    def _watch_problem(self) -> str:
        watch = freshness(self.cluster, kinds.NETWORK_POLICY.name)
        return watch.message if watch.state == "failing" else ""

    @cached_property
    def _present(self) -> defaultdict[str, dict[str, tuple[bool, Object]]]:
        present: defaultdict[str, dict[str, tuple[bool, Object]]] = defaultdict(dict)
        for row in rows(self.cluster, kinds.NETWORK_POLICY.name):
            if not selects(ADDITION_LABELS, row.labels):
                present[row.namespace][row.name] = (
                    selects(MANAGED_LABELS, row.labels),
                    NetworkPolicySummary.of(row).as_json(),
                )
        return present

    @cached_property
    def _operators(self) -> list[Pods]:
        found = sorted((item.deployment for item in installed_operators(self.cluster)), key=lambda row: row.uid)
        # An unreadable Deployment has no selector, which in a policy would stand for every pod of its namespace.
        return [Pods(row.namespace, ControllerSummary.of(row).selector) for row in found if row.summary]

    @cached_property
    def _services(self) -> list[tuple[str, OutsideService]]:
        return outside_services(rows(self.cluster, kinds.SERVICE.name))

    @cached_property
    def _with_ingress(self) -> list[MirroredObject]:
        return list(rows(self.cluster, kinds.RAY_CLUSTER.name).filter(summary__ingress=True))

    @cached_property
    def _ingresses(self) -> list[MirroredObject]:
        return list(rows(self.cluster, kinds.INGRESS.name).exclude(parent_uid=""))

    def _published(self, namespace: str) -> Iterator[Published]:
        """With an upgrade's new RayCluster, so that its pods are open by the time that they get traffic."""
        for ingress in (row for row in self._ingresses if row.namespace == namespace):
            if controller := IngressSummary.of(ingress).controller_namespace:
                owned = rows(self.cluster, kinds.RAY_CLUSTER.name).filter(parent_uid=ingress.parent_uid).defer(None)
                ports = {row.name: serve_port(row.body.get("spec", {})) for row in owned.filter(namespace=namespace)}
                yield Published(ingress.name, controller, ports)

    def _open_ports(self, namespace: str) -> Iterator[OpenPorts]:
        services = [service for where, service in self._services if where == namespace]
        ray_clusters = (
            list(rows(self.cluster, kinds.RAY_CLUSTER.name).filter(namespace=namespace).defer(None)) if services else []
        )
        for service in services:
            selected = (row for row in ray_clusters if row.body and service.selects(row.body))
            if names := [row.name for row in selected if self._may_open(row, service)]:
                yield OpenPorts(f"service-{service.name}", service.selector, names, service.ports)
        for row in (row for row in self._with_ingress if row.namespace == namespace):
            head = {"ray.io/cluster": row.name, NODE_TYPE_LABEL: "head"}
            ports = tcp(RayClusterSummary.of(row).dashboard_port)
            if self._may_open(row, OutsideService(row.name, head, ports, "")):
                yield OpenPorts(f"ingress-{row.name}", head, [row.name], ports)

    def _may_open(self, ray_cluster: MirroredObject, service: OutsideService) -> bool:
        ray = ray_cluster.body
        if covers(service.consent, ray) or covers(consent_on(ray), ray):
            return True
        return not service.opens(ray, token=asks_for_token(ray, RelatedObjects(self.cluster, ray_cluster).head))


def apply_everywhere() -> None:
    for cluster in Cluster.objects.all():
        policies = Policies(cluster)
        if all(freshness(cluster, kind).current for kind in _READ) and policies.namespaces:
            access = Access.system("isolation")
            _recheck_permissions(access, cluster)
            _start_missing(access, policies, RETRY_AFTER)


def apply_now(access: Access, cluster: Cluster) -> Operation:
    """Retries without the usual pause. Returns the admission policy's operation; namespaces get their own."""
    access.require(Role.OPERATOR, cluster)
    operation = _start_admission(access, cluster)
    _start_missing(access, Policies(cluster), timedelta())
    return operation


def ensure(run: Run, namespace: str) -> None:
    """Applies the policies from another operation's step. If the credential may not, that is only logged."""
    granted = run.cluster.grants.filter(role=Role.DEVELOPER, namespace=namespace)
    for apply in (partial(_apply_network, namespace=namespace), _apply_admission) if granted.exists() else ():
        try:
            apply(run)
        except ApiError as error:
            if error.status != 403:
                raise
            message = _("%(name)s could not be kept apart from other namespaces. %(cause)s")
            run.log(message % {"name": namespace, "cause": explain(error)})


def _recheck_permissions(access: Access, cluster: Cluster) -> None:
    """The list of what a credential lacks may be from a release that needed less."""
    refused = "forbidden" in freshness(cluster, kinds.NETWORK_POLICY.name).message
    if refused and not by_feature(cluster.missing_permissions, [Feature.ISOLATION]):
        with suppress(Problem):
            check_permissions(access, cluster)


def _start_missing(access: Access, policies: Policies, pause: timedelta) -> None:
    cluster = policies.cluster

    def is_due(target: str) -> bool:
        last = _attempts(cluster, target).first()
        if last is None or last.finished_at is None:
            return last is None
        # After a success, the mirror may still be behind.
        return last.finished_at < timezone.now() - (timedelta(seconds=5) if last.state == State.SUCCEEDED else pause)

    watched = freshness(cluster, kinds.NETWORK_POLICY.name).state == "live"
    behind = [name for name in policies.namespaces if watched and not policies.is_current(name)]
    admission_behind = policies.admission_state.state in {"pending", "failed"} and all(
        freshness(cluster, kind.name).state == "live" for kind in admission_policy.SPECS
    )
    if not (behind or admission_behind):
        return
    with atomic_with_lock(f"isolation/{cluster.pk}"):
        if admission_behind and is_due(_ADMISSION_TARGET):
            _start_admission(access, cluster)
        for name in (name for name in behind if is_due(_target(name))):
            title = _("Apply the NetworkPolicies of %(name)s") % {"name": name}
            _start(access, cluster, APPLY_NETWORK, _target(name), title, NamespaceParams(name=name))


def _start_admission(access: Access, cluster: Cluster) -> Operation:
    return _start(access, cluster, APPLY_ADMISSION, _ADMISSION_TARGET, _("Limit Ray's autoscaler to scaling"), Empty())


def _start(
    access: Access, cluster: Cluster, procedure: Procedure[Params, Any], target: str, title: str, params: Params
) -> Operation:
    link = reverse("isolation", args=[cluster.name])
    return start(access, procedure, cluster, role=Role.OPERATOR, target=target, title=title, params=params, link=link)


def _target(namespace: str) -> str:
    return f"{namespace}/{kinds.NETWORK_POLICY.name}"


def _attempts(cluster: Cluster, target: str) -> QuerySet[Operation]:
    return Operation.objects.filter(cluster=cluster, target=target).only("state", "message", "finished_at")


def _includes(live: Object, desired: Object) -> bool:
    """Whether the live spec has all of the desired one. It may have more, since the API server adds defaults."""
    return merged(live, desired) == live


def _apply_network(run: Run, namespace: str) -> None:
    kind, client = kinds.NETWORK_POLICY, run.client
    if (live := client.find(kinds.NAMESPACE, "", namespace)) is None or dig(live, "metadata", "deletionTimestamp"):
        return
    if not selects(_LABEL, live["metadata"]["labels"]):
        client.patch(kinds.NAMESPACE, "", namespace, {"metadata": {"labels": _LABEL}})
    found = {policy["metadata"]["name"]: policy for policy in client.list(kind, namespace)}
    present = {
        name: (selects(MANAGED_LABELS, dig(policy, "metadata", "labels", default={})), ingress_spec(policy))
        for name, policy in found.items()
        if not selects(ADDITION_LABELS, dig(policy, "metadata", "labels", default={}))
    }
    desired = Policies(run.cluster).desired(namespace, present)
    for name, spec in desired.items():
        if present.get(name) != (True, spec):
            metadata = {"name": name, "namespace": namespace, "labels": MANAGED_LABELS}
            client.apply(kind, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec})
            run.log(_("%(name)s: applied.") % {"name": f"{kind.name} {name}"})
    for name in (name for name, (ours, _spec) in present.items() if ours and name not in desired):
        client.delete(kind, namespace, name, uid=found[name]["metadata"]["uid"])
        run.log(_("%(name)s: deleted.") % {"name": f"{kind.name} {name}"})


def _apply_admission(run: Run) -> None:
    for kind, spec in admission_policy.SPECS.items():
        name = admission_policy.NAME
        obj = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
        live = run.client.find(kind, "", name)
        if not _includes(dig(live, "spec", default={}), spec) and run.client.kind_of(obj):
            # Applying would keep a condition that someone has added.
            (run.client.overlay if live else run.client.apply)(kind, obj)
            run.log(_("%(name)s: applied.") % {"name": f"{kind.name} {name}"})


def _network_step(run: Run[NamespaceParams]) -> None:
    name = run.params["name"]
    if name in Policies(run.cluster).namespaces:
        _apply_network(run, name)
        wait_for_mirror(lambda: Policies(run.cluster).is_current(name))
    run.say(_("The NetworkPolicies of %(name)s are up to date.") % {"name": name})


def _admission_step(run: Run) -> None:
    _apply_admission(run)
    wait_for_mirror(lambda: Policies(run.cluster).admission_state.state in {"applied", "unavailable"})
    state = Policies(run.cluster).admission_state
    run.say(state.problem if state.state == "unavailable" else _("The admission policy is in place."))


APPLY_NETWORK = Procedure[NamespaceParams](
    "namespace.network-policy", (Step("apply", gettext_lazy("Apply the policies"), _network_step),)
)
APPLY_ADMISSION = Procedure(
    "cluster.admission-policy", (Step("apply", gettext_lazy("Apply the policies"), _admission_step),)
)
