"""The requests that this web process has answered, for Prometheus."""

import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Histogram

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
