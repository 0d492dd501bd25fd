"""The pages for a user's own password and tokens."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from console.accounts.access import Access
from console.accounts.passwords import change_own_password, require_own_password
from console.accounts.sign_in_links import LINK_USED_AT, has_just_used_a_link
from console.accounts.tokens import revoke_token
from console.core.messages import gettext as _
from console.user_management.users.account_serializers import NewToken, TypedPassword
from console.user_management.users.actions import find_user
from console.web.forms.form import Form
from console.web.pages.rendering import render_page
from console.web.pages.shown_once import pop_secret, redirect_with_secret


@never_cache
def tokens(request: HttpRequest, id: int | None = None) -> HttpResponse:
    access, form = Access.of(request), Form(request, NewToken)
    owner = access.user if id is None else find_user(access, pk=id)
    assert owner
    if form.is_valid():
        with form.showing_problems():
            return redirect_with_secret(request, form.schema.issue(access, owner)[1])
    context = {"form": form, "shown_once": pop_secret(request), "tokens": owner.tokens.all(), "owner": owner}
    return render_page(request, "accounts/tokens.html", context)


@require_POST
def revoke(request: HttpRequest, id: int) -> HttpResponse:
    owner = revoke_token(Access.of(request), id)
    messages.success(request, _("The token is revoked."))
    return redirect("tokens") if owner == request.user else redirect("user-tokens", owner.pk)


def password(request: HttpRequest) -> HttpResponse:
    access, form = Access.of(request), Form(request, TypedPassword)
    assert access.user
    require_own_password(access.user)
    by_link = has_just_used_a_link(request)
    if form.is_valid():
        with form.showing_problems():
            current = form.cleaned.get("current_password", "")
            change_own_password(access, form.cleaned["password"], current, by_link=by_link)
            request.session.pop(LINK_USED_AT, None)
            update_session_auth_hash(request, access.user)
            messages.success(request, _("Your password is set. Your other sessions have ended."))
            return redirect("home")
    return render_page(request, "accounts/password.html", {"form": form, "by_link": by_link})
