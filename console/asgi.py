"""The ASGI application: pages and the API over HTTP, and every app's WebSocket routes."""

import os
from typing import Any

import django
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import re_path

from console.core.routes import collect
from console.web.handler import PageHandler
from console.web.live.refresh_throttle import RefreshThrottle

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
django.setup(set_prefix=False)

pages = RefreshThrottle(PageHandler())
sockets: list[Any] = [*collect("socket_urlpatterns"), re_path("", WebsocketDenier.as_asgi())]  # type: ignore[arg-type]
application = ProtocolTypeRouter({"http": pages, "websocket": URLRouter(sockets)})
