"""Adding, changing, checking, removing and erasing clusters. Pages and the API both call these."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import TextField, Value
from django.db.models.functions import Concat, Substr
from django.urls import reverse
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management import removal
from console.cluster_management.models import ClusterCheck
from console.clusters.checks import run_checks
from console.clusters.credentials import Credentials, client_for
from console.clusters.models import IDENTIFYING_NAMESPACE, Cluster, FormerName, name_or_former_name
from console.clusters.rbac import required_permissions
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing, Refused, asking_cluster, explain, refusal
from console.kube.client import Client
from console.kube.errors import ApiError, GatewayError, KubeError
from console.kube.kinds import NAMESPACE
from console.kube.objects import dig, pick
from console.kube.permissions import missing
from console.operations.actions import cancel_before_removal
from console.operations.models import Operation
from console.sealed import Sealed
from console.web.api.etags import editing, revision_of
from console.web.live.hints import notify

TRIAL_SECONDS = 10


def add_cluster(
    access: Access, name: str, credentials: Credentials, *, restore: int | None = None, **details: str
) -> Cluster:
    """Refuses credentials that do not work. Ones that only lack permissions are taken, and those are noted.

    A cluster that was removed gets back what was kept of it. `restore` names a removed one to take for this one.
    """
    access.require(Role.ADMINISTRATOR)
    if Cluster.objects.filter(name=name).exists():
        raise _name_taken()
    fields = _test_credentials(credentials) | {key: value for key, value in details.items() if value}
    cluster = Cluster(name=name, **fields)
    with _refusing_a_taken_name(), transaction.atomic():
        old = removal.earlier_registration(cluster) if restore is None else Cluster.removed.filter(pk=restore).first()
        if old and Cluster.removed.filter(pk=old.pk).update(name=name, removed_at=None, **fields):
            cluster = Cluster.objects.get(pk=old.pk)
            removal.reattach(cluster)
            ClusterCheck.objects.filter(cluster=cluster).delete()
            _follow_rename(cluster, old.name)
            access.audit("cluster.restore", name, cluster=cluster, before=old.public, after=cluster.public)
        elif restore is None:
            cluster.save()
            access.audit("cluster.add", name, cluster=cluster, after=cluster.public)
        else:
            raise refusal("restore", _("There is no such removed cluster."))
        FormerName.objects.filter(name=name).delete()
    notify("Cluster", cluster=cluster.pk)
    return cluster


def update_cluster(
    access: Access,
    cluster: Cluster,
    *,
    credentials: Credentials | None = None,
    revision: str = "",
    same_cluster_only: bool = False,
    **details: str,
) -> Cluster:
    """The row stays, and with it grants, settings and history. A `name` among the details renames it."""
    access.require(Role.ADMINISTRATOR)
    changes = (_test_credentials(credentials) if credentials else {}) | details
    if same_cluster_only and credentials and changes["uid"] and removal.known_uid(cluster) not in {"", changes["uid"]}:
        message = _("These credentials are for another cluster, which would get this one's grants and schedules.")
        fix = _("Check the context. If the cluster was rebuilt, say so with “rebuilt”.")
        raise Refused([Finding(code="another-cluster", field="rebuilt", message=message, fix=fix)])
    with (
        _refusing_a_taken_name(),
        editing(f"cluster/{cluster.pk}", revision, lambda: cluster_revision(_stored(cluster))),
    ):
        before = _stored(cluster)
        Cluster.objects.filter(pk=cluster.pk).update(**changes)
        cluster.refresh_from_db()
        if credentials:
            ClusterCheck.objects.filter(cluster=cluster).delete()
        action = "cluster.change"
        if cluster.name != before.name:
            action = "cluster.rename"
            FormerName.objects.filter(name=cluster.name).delete()
            _follow_rename(cluster, before.name)
        action = "cluster.replace-credentials" if credentials else action
        access.audit(action, cluster.name, cluster=cluster, before=before.public, after=cluster.public)
    notify("Cluster", cluster=cluster.pk)
    return cluster


def cluster_revision(cluster: Cluster) -> str:
    return revision_of(cluster.public)


def check_permissions(access: Access, cluster: Cluster) -> Cluster:
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        cluster.missing_permissions = [str(permission) for permission in missing(client, required_permissions())]
    cluster.save(update_fields=["missing_permissions"])
    notify("Cluster", cluster=cluster.pk)
    return cluster


def check_cluster(access: Access, cluster: Cluster) -> ClusterCheck:
    """Runs the checks that `raydeck doctor` runs, and keeps what they find for the cluster's page."""
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        report = run_checks(client)
    cluster.missing_permissions = report.missing_permissions
    with transaction.atomic():
        cluster.lock()
        # What was found with credentials that have been replaced meanwhile says nothing about the new ones.
        if _stored(cluster).credentials != cluster.credentials:
            raise Conflict(_("The cluster's credentials were replaced during the check. Check again."))
        cluster.save(update_fields=["missing_permissions"])
        check = ClusterCheck.record(cluster, report.findings)
    notify("Cluster", cluster=cluster.pk)
    return check


def latest_check(access: Access, cluster: Cluster) -> ClusterCheck | None:
    access.require(Role.OPERATOR, cluster)
    return ClusterCheck.objects.filter(cluster=cluster).first()


def remove_cluster(access: Access, cluster: Cluster) -> None:
    """Deletes its credentials and grants, and keeps the rest. Nothing in the cluster is touched."""
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        cluster.lock()
        cluster = _stored(cluster)
        cancel_before_removal(cluster)
        grants = [
            {"user" if grant.user else "team": str(grant.user or grant.team), **pick(vars(grant), "role", "namespace")}
            for grant in cluster.grants.select_related("user", "team").order_by("pk")
        ]
        access.audit("cluster.remove", cluster.name, cluster=cluster, before={**cluster.public, "grants": grants})
        removal.detach(cluster)
    notify("Cluster")


def erase_cluster(access: Access, cluster: Cluster) -> None:
    """Deletes all that was kept of a removed cluster, but for its operations and the audit log."""
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        cluster.lock()
        # It may have been added again since it was read.
        cluster = removal.find_removed(access, cluster.pk)
        access.audit("cluster.erase", cluster.name, cluster=cluster, before=cluster.public)
        cluster.delete()
    notify("Cluster")


def _stored(cluster: Cluster) -> Cluster:
    if (stored := Cluster.objects.filter(pk=cluster.pk).first()) is None:
        raise Missing(_("It has been removed already."))
    return stored


def _name_taken() -> Refused:
    return refusal("name", _("There is already a cluster with this name."), "name-taken")


@contextmanager
def _refusing_a_taken_name() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise _name_taken() from None


def _follow_rename(cluster: Cluster, old_name: str) -> None:
    """Brings along what is stored by name. The audit log keeps the name that each record was made under."""
    if old_name == cluster.name:
        return
    if not Cluster.objects.filter(name_or_former_name(old_name)).exists():
        FormerName.objects.update_or_create(name=old_name, defaults={"cluster": cluster})
    old_path = reverse("cluster", args=[old_name])
    operations = Operation.objects.filter(cluster=cluster)
    operations.update(cluster_name=cluster.name)
    moved = Concat(Value(cluster.get_absolute_url()), Substr("link", len(old_path) + 1), output_field=TextField())
    operations.filter(link__startswith=old_path).update(link=moved)


def _test_credentials(credentials: Credentials) -> dict[str, Any]:
    connection = None
    try:
        connection = credentials.connect()
        with Client(connection, timeout=TRIAL_SECONDS) as client:
            version, lacking, uid = client.version(), missing(client, required_permissions()), _uid(client)
    except KubeError as error:
        message, fix = _explain_failure(error), _rancher_advice(connection.server, error) if connection else ""
        raise Refused([Finding(code="no-connection", field=credentials.source, message=message, fix=fix)]) from error
    return {
        "source": credentials.source,
        "credentials": Sealed.of(credentials.content),
        "server": connection.server,
        "version": version,
        "uid": uid,
        "missing_permissions": [str(permission) for permission in lacking],
        "problem": "",
        "contacted_at": timezone.now(),
        "checked_at": timezone.now(),
    }


def _uid(client: Client) -> str:
    try:
        return str(dig(client.find(NAMESPACE, "", IDENTIFYING_NAMESPACE), "metadata", "uid", default=""))
    except ApiError as error:
        if error.status != 403:
            raise
        return ""


def _rancher_advice(server: str, error: KubeError) -> str:
    if "/k8s/clusters/" not in server or not (isinstance(error, ApiError) and error.status == 401):
        return ""
    return _(
        "This address is Rancher's proxy, which refuses a ServiceAccount's token by default. Upload a current "
        "kubeconfig from Rancher itself, or turn on JWT authentication for the cluster there."
    )


def _explain_failure(error: KubeError) -> str:
    # A gateway in front of a real API server may refuse or fail in words of its own, too.
    if isinstance(error, GatewayError) or (
        isinstance(error, ApiError) and not (error.from_kubernetes or error.is_transient or error.status in {401, 403})
    ):
        message = _("What answered, with HTTP %(status)d, is not a Kubernetes API server. Check the address.")
        return message % {"status": error.status}
    return explain(error)
