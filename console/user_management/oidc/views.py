from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from console.accounts.client_address import address_of
from console.accounts.refused_credentials import record_refusal
from console.core.problems import Problem, Unavailable
from console.user_management.oidc.identities import admit

View = Callable[[HttpRequest], HttpResponse]


def _step(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            raise Http404
        try:
            return view(request)
        except Problem as problem:
            messages.error(request, str(problem))
            return redirect("sign-in")

    return login_not_required(never_cache(require_GET(guarded)))


@_step
def begin(request: HttpRequest) -> HttpResponse:
    # Authlib is loaded only by a process that needs it: every process reads the routes.
    from console.user_management.oidc.provider import send_to_provider

    next_url = request.GET.get("next", "")
    own = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)
    request.session["after_sign_in"] = next_url if own else "/"
    return send_to_provider(request)


@_step
def finish(request: HttpRequest) -> HttpResponse:
    from console.user_management.oidc.provider import identity_from
    from console.user_management.oidc.refresh import keep_refresh_token

    try:
        identity, credentials = identity_from(request)
    except Unavailable:
        record_refusal("user.sign-in", address_of(request), reason="provider-reply")
        raise
    user = admit(identity, address_of(request))
    keep_refresh_token(user, credentials)
    next_url = request.session.pop("after_sign_in", "/")
    login(request, user)
    return redirect(next_url)
