"""Registering the sandbox as one of the console's clusters."""

from console.accounts.access import Access
from console.cluster_management import actions
from console.clusters.credentials import Credentials
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Problem
from sandbox.core.commands import SandboxError
from sandbox.core.layout import API_URL, CLUSTER_NAME
from sandbox.models import Sandbox


def registered_cluster() -> Cluster | None:
    """The sandbox's Cluster row from an earlier start, if any. Raises if its name belongs to another cluster."""
    cluster = Sandbox.current().own_cluster or Cluster.objects.filter(name=CLUSTER_NAME).first()
    if cluster and cluster.server != API_URL:
        raise SandboxError(_("Another cluster is already called “sandbox”; remove it to use the sandbox."))
    return cluster


def register(kubeconfig: str) -> None:
    access = Access.system("sandbox")
    try:
        credentials = Credentials.from_kubeconfig(kubeconfig)
        if cluster := registered_cluster():
            actions.update_cluster(access, cluster, credentials=credentials)
        else:
            cluster = actions.add_cluster(access, CLUSTER_NAME, credentials)
    except Problem as problem:
        raise SandboxError(str(problem)) from problem
    Sandbox.record(cluster=cluster)
