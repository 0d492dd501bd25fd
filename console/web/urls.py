from csp.constants import SELF, UNSAFE_INLINE
from csp.decorators import csp_update
from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from console.web.forms import api_calls
from console.web.live.sockets import LiveSocket
from console.web.pages.shown_once import switch_language

# Swagger UI's page has a style block.
_inline_styles = csp_update({"style-src": [SELF, UNSAFE_INLINE]})

urlpatterns = [
    path("api-call/", api_calls.show, name="api-call"),
    path("language/", switch_language, name="set-language"),
]

api_urlpatterns = [
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("docs/", _inline_styles(SpectacularSwaggerSplitView.as_view(url_name="api-schema")), name="api-docs"),
]

socket_urlpatterns = [
    path("ws/live/", LiveSocket.as_asgi()),  # type: ignore[arg-type]  # Channels routes with Django's path()
    path("ws/clusters/<slug:cluster>/live/", LiveSocket.as_asgi()),  # type: ignore[arg-type]
]
