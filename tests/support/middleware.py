"""A pytest plugin that leaves the two async middlewares out of the unit tests' requests.

With either, Django's test client starts an event loop and a thread for each request, which takes longer than many
views do. Neither acts on a request for a page or the API. The tests marked `live` and `console.asgi` keep both.
"""

import pytest
from django.conf import settings
from django.test import override_settings

_ASYNC_ONLY = {"ray_mgmt.dashboard.proxy.DashboardProxy", "servestatic.middleware.ServeStaticMiddleware"}


@pytest.fixture(autouse=True)
def _sync_middleware(request):
    if "all_middleware" in request.fixturenames or request.node.get_closest_marker("live"):
        yield
        return
    # Not through the `settings` fixture, which a test's parameter of that name hides.
    with override_settings(MIDDLEWARE=[name for name in settings.MIDDLEWARE if name not in _ASYNC_ONLY]):
        yield


@pytest.fixture
def all_middleware():
    """For a test that asks a Dashboard's host, or is about the middleware chain itself."""
