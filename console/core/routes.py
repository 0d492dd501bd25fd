"""Each app lists its routes in its own `urls.py`: `urlpatterns`, `api_urlpatterns` and `socket_urlpatterns`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.urls import register_converter
from django.urls.converters import StringConverter

CLUSTER = "clusters/<slug:cluster>/"


class NameConverter(StringConverter):
    regex = "[a-z0-9][a-z0-9.-]*"


class UsernameConverter(StringConverter):
    regex = r"[\w.@+-]+"


register_converter(NameConverter, "name")
register_converter(UsernameConverter, "username")


def collect(name: str, file: str = "urls") -> list[Any]:
    """Joins the lists called `name` in the module `file` of every app of ours."""
    modules = (import_module(f"{app}.{file}") for app in settings.OWN_APPS if find_spec(f"{app}.{file}"))
    return [route for module in modules for route in getattr(module, name, [])]
