"""Carries a new token or link across a redirect, so that reloading the page that shows it makes no other."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from console.sealed import Sealed


def redirect_with_secret(request: HttpRequest, secret: str) -> HttpResponse:
    """Back to the same page. Encrypted, since sessions are stored in the clear."""
    request.session[_key(request)] = Sealed.of({"secret": secret}).token
    return HttpResponseRedirect(request.path)


def pop_secret(request: HttpRequest) -> str | None:
    kept = request.session.pop(_key(request), None)
    return Sealed(kept).open()["secret"] if kept else None


def _key(request: HttpRequest) -> str:
    return f"shown-once:{request.path}"
