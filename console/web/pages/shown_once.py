"""A new token or sign-in link, which waits in the session for the one page that shows it."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

from console.sealed import Sealed

_KEY = "shown-once"


def redirect_with_secret(request: HttpRequest, secret: str) -> HttpResponse:
    """Redirects to the same page, which calls `pop_secret` and puts it in its context as `shown_once`."""
    _keep(request, request.path, secret)
    return HttpResponseRedirect(request.path)


def pop_secret(request: HttpRequest) -> str | None:
    if request.session.get(_KEY, {}).get("path") != request.path:
        return None
    return str(Sealed(request.session.pop(_KEY)["sealed"]).open()["secret"])


@login_not_required
@require_POST
@sensitive_post_parameters("shown_once")
def switch_language(request: HttpRequest) -> HttpResponse:
    """The page loads again, so one that shows a secret sends it back to be shown once more."""
    response = set_language(request)
    if request.user.is_authenticated and (secret := request.POST.get("shown_once")):
        _keep(request, response.get("Location", ""), secret)
    return response


def _keep(request: HttpRequest, path: str, secret: str) -> None:
    # Encrypted, since sessions are not.
    request.session[_KEY] = {"path": path, "sealed": Sealed.of({"secret": secret}).token}
