"""Refusing `dry_run` where a route has none. DRF loads this while it defines its views, so it imports none."""

from typing import Any

from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.web.forms.serializers import flag


class DryRunCheck(BaseThrottle):
    """A throttle, because DRF asks those before the view's own code, which would go ahead with the change."""

    def allow_request(self, request: Request, view: Any) -> bool:
        if request.method not in SAFE_METHODS and flag(request, "dry_run") and not _has_dry_run(request, view):
            message = _("This route has no dry run. Nothing was changed.")
            raise Refused([Finding(code="invalid", field="dry_run", message=message)])
        return True


def _has_dry_run(request: Request, view: Any) -> bool:
    """Whether the route's OpenAPI description, which `extend_schema` leaves on the method, has `dry_run`."""
    method = str(request.method)
    if (described := getattr(getattr(view, method.lower(), None), "kwargs", {}).get("schema")) is None:
        return False
    schema = described()
    schema.view, schema.method = view, method
    return any(getattr(parameter, "name", "") == "dry_run" for parameter in schema.get_override_parameters())
