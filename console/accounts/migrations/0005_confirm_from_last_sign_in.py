from typing import Any

from django.contrib.sessions.backends.db import SessionStore
from django.db import migrations
from django.db.models import F


def bound_existing_credentials(apps: Any, schema_editor: Any) -> None:
    provider_users = apps.get_model("accounts", "User").objects.exclude(oidc_subject="")
    provider_users.update(oidc_confirmed_at=F("last_login"))
    # Their sessions from a sign-in link had no limit of their own, and so lasted two weeks.
    if ids := {str(pk) for pk in provider_users.values_list("pk", flat=True)}:
        for session in apps.get_model("sessions", "Session").objects.all():
            data = SessionStore().decode(session.session_data)
            if data.get("_auth_user_id") in ids and "_session_expiry" not in data:
                session.delete()
    apps.get_model("accounts", "SignInLink").objects.filter(user__is_active=False).delete()


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_service_accounts_and_refresh"), ("sessions", "0001_initial")]

    operations = [migrations.RunPython(bound_existing_credentials, migrations.RunPython.noop)]
