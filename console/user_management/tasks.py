from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from console.accounts.models import SignInLink
from console.core.celery import app


@app.task
def forget_expired() -> None:
    call_command("clearsessions")
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()


@app.task
def refresh_provider_users() -> None:
    if settings.OIDC_ISSUER:
        # Authlib is loaded only by a console that has a provider.
        from console.user_management.oidc.refresh import refresh_due_tokens

        refresh_due_tokens()
