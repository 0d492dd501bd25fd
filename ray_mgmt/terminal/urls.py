from django.urls import path

from ray_mgmt.core.routes import ONE
from ray_mgmt.terminal import views
from ray_mgmt.terminal.sockets import TerminalSocket

urlpatterns = [path(f"{ONE}terminal/", views.terminal)]

socket_urlpatterns = [
    path(f"ws/{ONE}terminal/", TerminalSocket.as_asgi()),  # type: ignore[arg-type]  # Channels routes with Django's path()
]
