"""`/healthz` and `/readyz`. Neither needs a login, so neither says more than which service is down."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.core.cache import cache
from django.db import Error
from django.http import HttpRequest, JsonResponse
from redis import RedisError

from console.clusters.models import Cluster


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@login_not_required
def readyz(request: HttpRequest) -> JsonResponse:
    states = service_states()
    return JsonResponse(states, status=503 if "down" in states.values() else 200)


def service_states() -> dict[str, str]:
    return {"database": _state(Cluster.objects.exists), "redis": _state(lambda: cache.has_key("ready"))}


def _state(ask: Callable[[], object]) -> str:
    try:
        ask()
    except (Error, RedisError):
        return "down"
    return "ok"
