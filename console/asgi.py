import os
from typing import Any

import django
from channels.routing import ProtocolTypeRouter, URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import re_path

from console.routes import collect
from console.web.handler import PageHandler
from console.web.turns import PeopleFirst

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
django.setup(set_prefix=False)

pages = PeopleFirst(PageHandler())
sockets: list[Any] = [*collect("socket_urlpatterns"), re_path("", WebsocketDenier.as_asgi())]  # type: ignore[arg-type]
application = ProtocolTypeRouter({"http": pages, "websocket": URLRouter(sockets)})
