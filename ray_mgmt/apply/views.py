"""Downloading a schedule or a template as a file that can be applied."""

from django.http import HttpRequest, HttpResponse

from console.web.pages.rendering import locate
from ray_mgmt.apply import definitions
from ray_mgmt.create.views import yaml_download


def export_schedule(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    return yaml_download(name, definitions.export_schedule(*locate(request, cluster), namespace, name))


def export_template(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    return yaml_download(name, definitions.export_template(*locate(request, cluster), namespace, name))
