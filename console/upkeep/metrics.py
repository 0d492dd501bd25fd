"""`/metrics`. The console's state is read from the database at each scrape, so any web process gives all of it.

An app adds metrics of its own by listing functions as `COLLECTORS` in its `metrics.py`.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from console.accounts.client_address import address_of
from console.accounts.refused_credentials import record_refusal
from console.accounts.tokens import check_token
from console.clusters.models import Cluster
from console.clusters.rbac import BEYOND_RAY, Feature, required_permissions
from console.core.paths import release
from console.core.problems import Forbidden
from console.core.routes import collect
from console.kube.permissions import permissions
from console.mirror.models import MirroredObject, Sync
from console.mirror.registry import WATCHED
from console.operations.models import Operation, State
from console.upkeep import heartbeats, views

_HINT = "Send “Authorization: Bearer” with RAYDECK_METRICS_TOKEN, or with an administrator's API token.\n"


@login_not_required
@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    if not _may_scrape(request):
        return HttpResponse(_HINT, "text/plain; charset=utf-8", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(_ConsoleCollector()) + generate_latest(REGISTRY), CONTENT_TYPE_PLAIN_0_0_4)


def _may_scrape(request: HttpRequest) -> bool:
    scheme, _space, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        return False
    if constant_time_compare(secret, settings.METRICS_TOKEN):
        return True
    address = address_of(request)
    with suppress(Error, Forbidden):
        token = check_token(secret, address)
        if token.user.is_superuser:
            return True
        record_refusal("token.use", address, token.user.username, str(token), reason="metrics-need-administrator")
    return False


class _ConsoleCollector:
    def collect(self) -> Iterator[Metric]:
        parts = views.service_states()
        yield _gauge("info", "The release of this web process.", ["release"], [(release(), 1)])
        yield _gauge("up", "Whether it answers.", ["part"], [(part, state == "ok") for part, state in parts.items()])
        if parts["database"] == "ok":
            yield _gauge("processes", "Processes that are alive.", ["role"], heartbeats.process_counts().items())
            yield from _clusters()
            yield from _operations()
            for collector in collect("COLLECTORS", "metrics"):
                yield from collector()


def _clusters() -> Iterator[Metric]:
    clusters = list(Cluster.objects.only("name", "checked_at", "problem", "missing_permissions"))
    connected = [(cluster.name, cluster.status == "connected") for cluster in clusters]
    yield _gauge("cluster_connected", "Whether a watcher has reached it lately.", ["cluster"], connected)
    failing = set(Sync.objects.filter(state=Sync.State.FAILING).values_list("cluster", "kind"))
    counts = [
        (cluster.name, sum((cluster.pk, kind) in failing for kind in _expected_kinds(cluster))) for cluster in clusters
    ]
    yield _gauge("watches_failing", "Kinds that cannot be read.", ["cluster"], counts)
    rows = (
        MirroredObject.objects.filter(cluster__removed_at=None)
        .values_list("cluster__name", "kind")
        .annotate(Count("pk"))
    )
    yield _gauge("mirrored_objects", "Objects in the mirror.", ["cluster", "kind"], rows)


def _expected_kinds(cluster: Cluster) -> list[str]:
    """The mirrored kinds, without those that a credential for Ray alone is not meant to read."""
    forgone = set(cluster.missing_permissions) - set(map(str, required_permissions(set(Feature) - BEYOND_RAY)))
    return [name for name, item in WATCHED.items() if forgone.isdisjoint(map(str, permissions(item.kind, "list")))]


def _operations() -> Iterator[Metric]:
    counts = dict.fromkeys(State.values, 0) | dict(Operation.objects.values_list("state").annotate(Count("pk")))
    yield _gauge("operations", "Operations on record.", ["state"], counts.items())
    oldest = Operation.objects.filter(state=State.QUEUED).aggregate(at=Min("created_at"))["at"]
    waited = (timezone.now() - oldest).total_seconds() if oldest else 0
    yield _gauge("queue_wait_seconds", "How long the oldest queued operation has waited.", [], [(waited,)])


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[Sequence[str | float]]) -> Metric:
    """Each row holds the labels' values, and then the number."""
    gauge = GaugeMetricFamily(f"raydeck_{name}", meaning, labels=labels)
    for *values, number in rows:
        gauge.add_metric([str(value) for value in values], float(number))
    return gauge


# Not by path or method, which a caller could make endlessly many of.
_SECONDS = Histogram(
    "raydeck_http_request_seconds",
    "Time until this web process had a reply's headers.",
    ["part", "status"],
    buckets=(0.025, 0.1, 0.25, 1, 2.5, 10),
)


def measure(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    def timed(request: HttpRequest) -> HttpResponseBase:
        started, response = time.monotonic(), get_response(request)
        part = "api" if request.path.startswith("/api/") else "pages"
        _SECONDS.labels(part, response.status_code).observe(time.monotonic() - started)
        return response

    return timed
