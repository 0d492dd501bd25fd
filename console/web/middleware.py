from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from csp.middleware import CSPMiddleware, PolicyParts
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh
from servestatic.middleware import ServeStaticMiddleware  # type: ignore[import-untyped]

from console.accounts.access import Access
from console.core.messages import gettext as _
from console.core.problems import Problem
from console.web.pages.rendering import is_live_update, render_page


class KnownHost(MiddlewareMixin):
    """Says what to set, where Django would answer with a bare 400 and log a traceback."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # A probe names the address that it dials, which nobody knows in advance. The answer does not depend on it.
        if request.path in settings.PROBE_PATHS:
            request.META["HTTP_HOST"] = "localhost"
        try:
            request.get_host()
        except DisallowedHost:
            message = _("The console does not answer under this host name. Add the name to RAYDECK_ALLOWED_HOSTS.")
            return HttpResponseBadRequest(f"{message}\n", content_type="text/plain; charset=utf-8")
        return None


class StaticFiles:
    """ServeStatic is asynchronous. In the chain itself, it would take each page to the event loop and back."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._pages = get_response
        files = ServeStaticMiddleware(sync_to_async(get_response))
        self._files: Callable[[HttpRequest], Awaitable[HttpResponseBase]] = files

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path.startswith(settings.STATIC_URL):
            return async_to_sync(self._files)(request)
        return self._pages(request)


class ContentSecurityPolicy(CSPMiddleware):
    def get_policy_parts(
        self, request: HttpRequest, response: HttpResponseBase, report_only: bool = False
    ) -> PolicyParts:
        parts = super().get_policy_parts(request, response, report_only)
        # Browsers hold every redirect that follows a form to form-action. Signing in leads on to a Dashboard's host,
        # or through an identity provider's hosts, which nobody can list in advance.
        if request.resolver_match and request.resolver_match.view_name == settings.LOGIN_URL:
            parts.replace = {**(parts.replace or {}), "form-action": None}
        return parts


class SignInRequired(LoginRequiredMiddleware):
    """Every view needs a user unless it says otherwise."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> HttpResponseBase:  # type: ignore[override]
        # A redirect would put the sign-in form inside the page's live part.
        if is_live_update(request):
            return HttpResponseClientRefresh()
        return super().handle_no_permission(request, view_func)


class AuditNotFound(MiddlewareMixin):
    """Another team's objects answer 404, as if there were none. This records such a request as refused."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if response.status_code == 404 and request.resolver_match and request.user.is_authenticated:
            Access.of(request).audit_not_found(request.resolver_match.kwargs)
        return response


class ShowProblems(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Problem):
            return None
        if is_live_update(request):
            return HttpResponseClientRefresh()
        back = request.headers.get("Referer", "")
        own = url_has_allowed_host_and_scheme(back, request.get_host()) and back != request.build_absolute_uri()
        context = {"problem": exception, "back": back if own else "/"}
        return render_page(request, "problem.html", context, status=exception.status)
