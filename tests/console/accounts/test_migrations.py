from datetime import timedelta

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from console.accounts.models import AuditRecord, SignInLink, Team, User

FIRST = [("accounts", "0001_initial")]


def session_of(user, **data):
    session = SessionStore()
    session.update({"_auth_user_id": str(user.pk), **data})
    session.create()
    return session.session_key


@pytest.mark.django_db(transaction=True)
def test_rows_of_the_first_release_come_under_the_rules():
    executor, now = MigrationExecutor(connection), timezone.now()
    executor.migrate(FIRST)
    try:
        old = executor.loader.project_state(FIRST).apps.all_models["accounts"]
        users = old["user"].objects
        local = users.create(username="..", is_active=False)
        recent = users.create(username="recent", oidc_subject="1", last_login=now)
        gone = users.create(username="gone", oidc_subject="2", last_login=now - timedelta(days=3))
        old["team"].objects.create(name="Data Science").members.add(local)
        for user in (local, recent):
            old["signinlink"].objects.create(user=user, digest=user.username, expires_at=now)
        for target in ("Namespace/team-a", "POST /clusters/test/namespaces/team-b/pod-security/waive/", "namespaces"):
            old["auditrecord"].objects.create(target=target)
        kept = {session_of(local), session_of(recent, _session_expiry=3600)}
        session_of(gone)
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())

    assert {user.username: user.is_suspended for user in User.objects.all()} == {"..": 0, "recent": 0, "gone": 1}
    assert Team.objects.get(name="Data Science").members.get().username == ".."
    assert SignInLink.objects.get().user.username == "recent"
    assert set(Session.objects.values_list("pk", flat=True)) == kept
    assert [(row.namespace, row.count) for row in AuditRecord.objects.all()] == [("", 1), ("team-b", 1), ("team-a", 1)]
