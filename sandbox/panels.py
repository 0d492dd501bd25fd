from django.http import HttpRequest
from django.template.loader import render_to_string

from console.accounts.access import Access
from console.clusters.models import Cluster
from sandbox import catalog
from sandbox.layout import API_URL
from sandbox.models import Sandbox


def progress(request: HttpRequest, cluster: Cluster | None) -> str:
    """On the Clusters page, while there is something to tell."""
    if not Access.of(request).is_administrator:
        return ""
    sandbox = Sandbox.current()
    if sandbox.status in (Sandbox.State.NOT_STARTED, Sandbox.State.STOPPED):
        if sandbox.pk is None or Cluster.objects.exists():
            return ""
        return render_to_string("sandbox/not_started.html", {"sandbox": sandbox})
    if sandbox.status == Sandbox.State.READY and sandbox.cluster and not sandbox.cluster.removed_at:
        return ""
    return render_to_string("sandbox/progress.html", {"sandbox": sandbox})


def notice(request: HttpRequest, cluster: Cluster | None) -> str:
    """On every page of the sandbox's cluster."""
    if cluster is None or cluster.server != API_URL or not (sandbox := Sandbox.current()).serves(cluster):
        return ""
    return render_to_string("sandbox/notice.html", {"sandbox": sandbox, "image": str(catalog.ray_image())})
