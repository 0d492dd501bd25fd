import re

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError
from django.test import Client

from console.accounts.models import User
from console.core.problems import Forbidden
from console.user_management.oidc.identities import Identity, admit
from console.user_management.users.actions import create_service_account
from tests.console.helpers import JSON, SYSTEM, audited

PHRASE = "quite another phrase"


def holding(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def robot(cast):
    return create_service_account(SYSTEM, {"username": "ci", "is_administrator": True})


def test_the_pages_give_it_its_own_role_and_token(signed_in):
    admin = signed_in("admin")
    page = admin.post("/people/service-accounts/new/", {"username": "nightly", "teams": ""})["Location"]
    admin.post("/people/grants/new/", {"user": "nightly", "role": "viewer", "cluster": "test"})
    script = holding(re.search(r"rd_[\w-]{43}", admin.post(f"{page}tokens/", {"name": "ci"}, follow=True).text)[0])

    assert [script.get(f"/api/v1/{path}/").status_code for path in ("clusters/test", "users")] == [200, 403]
    assert audited(refused=True) == [("nightly", "needs.administrator", "GET /api/v1/users/")]
    assert [page in admin.get(path).text for path in ("/people/service-accounts/", "/people/")] == [True, False]
    assert "sign-in link" not in admin.get(page).text
    admin.post(page, {"is_active": "false"})
    assert script.get("/api/v1/account/").status_code == 401


def test_it_outlasts_whoever_made_it(bearer):
    assert bearer("admin").post("/api/v1/service-accounts/", {"username": "nightly"}, JSON).status_code == 201
    assert [item["username"] for item in bearer("admin").get("/api/v1/service-accounts/").json()["results"]] == [
        "nightly"
    ]
    script = holding(call_command("token", "nightly"))
    User.objects.filter(username="admin").delete()

    account = script.get("/api/v1/account/").json()
    assert (account["is_service_account"], account["sign_in"]) == (True, "never")


def test_nothing_lets_it_sign_in(robot, bearer):
    replies = [
        bearer("admin").post("/api/v1/users/ci/link/"),
        bearer("admin").patch("/api/v1/users/ci/", {"password": PHRASE}, JSON),
        holding(call_command("token", "ci")).put("/api/v1/account/password/", {"password": PHRASE}, JSON),
    ]
    assert [(reply.status_code, "is a service account" in reply.text) for reply in replies] == [(409, True)] * 3
    with pytest.raises(CommandError, match="is a service account"):
        call_command("link", "ci")

    User.objects.filter(pk=robot.pk).update(email="ci@example.com")
    with pytest.raises(Forbidden):
        admit(Identity.of({"iss": "here", "sub": "1", "email": "ci@example.com", "email_verified": True}), "")
    robot.set_password(PHRASE)
    with pytest.raises(IntegrityError):
        robot.save()


def test_it_does_not_count_as_the_last_administrator(robot):
    assert holding(call_command("token", "ci")).delete("/api/v1/users/admin/").status_code == 409


def test_the_admin_panel_makes_one(signed_in):
    signed_in("admin").post("/admin/accounts/user/add/", {"username": "nightly", "is_service_account": "on"})
    assert User.objects.get(username="nightly").sign_in == "never"
