"""The address itself, `call/`, is not Django's: see `proxy.py`."""

from ray_mgmt.core.routes import ONE, for_each_kind
from ray_mgmt.serve_address import api, views

_SERVICES = ["rayservices"]

urlpatterns = [
    *for_each_kind(f"{ONE}test-request/", views.test_request, _SERVICES),
    *for_each_kind(f"{ONE}ingress/", views.publish, _SERVICES),
    *for_each_kind(f"{ONE}ingress/remove/", views.unpublish, _SERVICES),
]

api_urlpatterns = [
    *for_each_kind(f"{ONE}test-request/", api.SendTestRequest.as_view(), _SERVICES),
    *for_each_kind(f"{ONE}ingress/", api.Ingress.as_view(), _SERVICES),
]
