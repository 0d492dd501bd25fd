from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import Credentials, client_for
from console.clusters.models import Cluster
from console.clusters.needs import needed
from console.findings import Finding
from console.kube.client import Client
from console.kube.errors import ApiError, GatewayError, KubeError
from console.kube.permissions import missing
from console.operations.actions import cancel_before_removal
from console.problems import Refused, asking_cluster, explain
from console.sealed import Sealed
from console.web.live import notify
from console.web.revisions import editing, revision_of

TRIAL_SECONDS = 10


def add_cluster(access: Access, name: str, credentials: Credentials, **details: str) -> Cluster:
    """Refuses credentials that do not work. Ones that only lack permissions are taken, and those are noted."""
    access.require(Role.ADMINISTRATOR)
    taken = Finding(code="name-taken", field="name", message=_("There is already a cluster with this name."))
    if Cluster.objects.filter(name=name).exists():
        raise Refused([taken])
    cluster = Cluster(name=name, **details, **_try(credentials))
    try:
        with transaction.atomic():
            cluster.save()
            access.audit("cluster.add", name, cluster=cluster, after=_public(cluster))
    except IntegrityError:
        raise Refused([taken]) from None
    notify("Cluster", cluster=cluster.pk)
    return cluster


def update_cluster(
    access: Access, cluster: Cluster, *, credentials: Credentials | None = None, revision: str = "", **details: str
) -> Cluster:
    """The row stays, and with it grants, settings and history."""
    access.require(Role.ADMINISTRATOR)
    changes = (_try(credentials) if credentials else {}) | details
    with editing(f"cluster/{cluster.pk}", revision, lambda: cluster_revision(access.cluster(cluster.name))):
        before = _public(access.cluster(cluster.name))
        Cluster.objects.filter(pk=cluster.pk).update(**changes)
        cluster.refresh_from_db()
        action = "cluster.replace-credentials" if credentials else "cluster.change"
        access.audit(action, cluster.name, cluster=cluster, before=before, after=_public(cluster))
    notify("Cluster", cluster=cluster.pk)
    return cluster


def cluster_revision(cluster: Cluster) -> str:
    return revision_of(_public(cluster))


def check_permissions(access: Access, cluster: Cluster) -> Cluster:
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        cluster.missing_permissions = [str(permission) for permission in missing(client, needed())]
    cluster.save(update_fields=["missing_permissions"])
    notify("Cluster", cluster=cluster.pk)
    return cluster


def remove_cluster(access: Access, cluster: Cluster) -> None:
    """Forgets the cluster. Nothing in it is touched."""
    access.require(Role.ADMINISTRATOR)
    with transaction.atomic():
        cluster.lock()
        cancel_before_removal(cluster)
        access.audit("cluster.remove", cluster.name, cluster=cluster, before=_public(cluster))
        cluster.delete()
    notify("Cluster")


def _try(credentials: Credentials) -> dict[str, Any]:
    try:
        connection = credentials.connect()
        with Client(connection, timeout=TRIAL_SECONDS) as client:
            version, lacking = client.version(), missing(client, needed())
    except KubeError as error:
        raise Refused([Finding(code="no-connection", field=credentials.source, message=_why(error))]) from error
    return {
        "source": credentials.source,
        "credentials": Sealed.of(credentials.content),
        "server": connection.server,
        "version": version,
        "missing_permissions": [str(permission) for permission in lacking],
        "problem": "",
        "contacted_at": timezone.now(),
        "checked_at": timezone.now(),
    }


def _why(error: KubeError) -> str:
    # A gateway in front of a real API server may refuse or fail in words of its own, too.
    if isinstance(error, GatewayError) or (
        isinstance(error, ApiError) and not (error.from_kubernetes or error.passing or error.status in {401, 403})
    ):
        message = _("What answered, with HTTP %(status)d, is not a Kubernetes API server. Check the address.")
        return message % {"status": error.status}
    return explain(error)


def _public(cluster: Cluster) -> dict[str, str]:
    return {name: getattr(cluster, name) for name in ("source", "server", "description", "image_mirror")}
