import re
from urllib.parse import urlsplit

import pytest
from django.test import Client

from console.accounts.models import AuditRecord, Grant, Team, User
from console.accounts.roles import Role
from tests.console.helpers import JSON, access_of, audited

PHRASE = "quite another phrase"


@pytest.fixture
def call(bearer):
    return lambda method, path, body=None, **headers: getattr(bearer("admin"), method)(
        f"/api/v1/{path}", body, content_type=JSON, headers=headers
    )


def complaints(reply):
    assert reply.status_code == 400, reply.text
    return " ".join(f"{item['field']}: {item['message']}" for item in reply.json()["findings"])


def revision_in(page):
    return re.search(r'name="revision" value="(\w+)"', page.text)[1]


def test_from_no_account_to_a_role_in_the_pages(cluster, signed_in):
    admin, newcomer = signed_in("admin"), Client()
    team_page = admin.post("/people/teams/new/", {"name": "ml", "members": ""})["Location"]
    user_page = admin.post("/people/users/new/", {"username": "新人", "teams": "ml", "password": ""})["Location"]
    grant = {"user": "", "team": "ml", "role": "developer", "cluster": "test", "namespace": "team-b"}
    assert admin.post("/people/grants/new/", grant)["Location"] == team_page
    link = re.search(r"/invitation/[\w-]+/", admin.post(f"{user_page}link/", follow=True).text)[0]

    assert newcomer.get(link).status_code == 200
    assert newcomer.get("/api/v1/account/").status_code == 401
    assert newcomer.post(link)["Location"] == "/account/password/"
    assert newcomer.post("/account/password/", {"password": PHRASE, "again": PHRASE}).status_code == 302

    assert Client().login(username="新人", password=PHRASE)
    assert access_of("新人").can(Role.DEVELOPER, cluster, "team-b")
    assert "team-b" in admin.get(user_page).text
    assert Client().post(link)["Location"] == "/sign-in/"
    admin.post(f"/people/grants/{Grant.objects.get(team__name='ml').pk}/remove/")
    assert newcomer.get("/clusters/test/").status_code == 404
    done = [action for _, action, _ in audited(actor="admin")]
    assert done == ["user.sign-in", "team.create", "user.create", "grant.create", "sign-in-link.create", "grant.delete"]


def test_reloading_a_new_link_neither_shows_nor_replaces_it(signed_in):
    admin, user_page = signed_in("admin"), User.objects.get(username="viewer").get_absolute_url()

    made = admin.post(f"{user_page}link/")
    link = re.search(r"/invitation/[\w-]+/", admin.get(made["Location"]).text)[0]
    again = admin.get(made["Location"], follow=True)

    assert "shown only once" in again.text
    assert link not in again.text
    assert Client().post(link)["Location"] == "/account/password/"


@pytest.mark.parametrize(("page", "secret"), [("link/", r"/invitation/[\w-]+/"), ("tokens/", r">[\w-]{30,}</pre>")])
def test_switching_language_keeps_what_is_shown_once(signed_in, page, secret):
    admin, path = signed_in("admin"), User.objects.get(username="viewer").get_absolute_url() + page
    shown = admin.post(path, {"name": "ci"}, follow=True).text
    switch = re.search(r'id="language-switch".*?</form>', shown, re.DOTALL)[0]

    fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', switch))
    switched = admin.post("/language/", fields, follow=True).text

    assert '<html lang="zh-hans"' in switched
    assert re.search(secret, switched)[0] == re.search(secret, shown)[0]
    assert fields["shown_once"] not in admin.get(path, follow=True).text


def test_the_same_over_the_api(call):
    call("post", "users/", {"username": "robot", "password": PHRASE})
    team = call("post", "teams/", {"name": "ml", "members": ["robot", "viewer"]}).json()
    grant = call("post", "grants/", {"team": "ml", "role": "operator", "cluster": "test"}).json()
    token = call("post", "users/robot/tokens/", {"name": "ci"}).json()["token"]
    robot = Client(headers={"Authorization": f"Bearer {token}"})

    assert grant.pop("findings") == []
    assert robot.get("/api/v1/account/").json()["grants"] == [grant]
    assert [item["username"] for item in call("get", "users/?team=ml&ordering=-username").json()["results"]] == [
        "viewer",
        "robot",
    ]
    assert (
        Client().post(urlsplit(call("post", "users/robot/link/").json()["url"]).path)["Location"]
        == "/account/password/"
    )
    assert call("delete", f"teams/{team['id']}/").status_code == 204
    assert robot.get("/api/v1/account/").json()["grants"] == []
    assert call("delete", "users/robot/").status_code == 204
    assert robot.get("/api/v1/account/").status_code == 401
    assert PHRASE not in str(list(AuditRecord.objects.values()))


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        ("users/", {"username": "VIEWER"}, "username: There is already"),
        ("users/", {"username": "two words"}, "username: Use letters"),
        ("users/", {"username": ".."}, "username: Use letters"),
        ("users/", {"username": "new", "password": "12345"}, "password: This password is too short"),
        ("users/", {"username": "new", "teams": ["none"]}, "teams: There is no team called: none"),
        ("teams/", {"name": "new", "members": ["viewer", "nobody"]}, "members: There is no user called: nobody"),
        ("grants/", {"role": "viewer", "cluster": "test"}, "either a user or a team"),
        ("grants/", {"user": "viewer", "role": "viewer", "cluster": "none"}, "cluster: There is no cluster"),
        ("grants/", {"user": "operator", "role": "operator", "cluster": "test"}, "already been granted"),
        ("grants/", {"user": "viewer", "role": "developer", "cluster": "test"}, "A developer is granted a namespace"),
        (
            "grants/",
            {"user": "viewer", "role": "developer", "cluster": "test", "namespace": "kube-system"},
            "namespace: kube-system is a system namespace",
        ),
    ],
)
def test_what_is_refused_leaves_nothing(call, path, body, complaint):
    before = [model.objects.count() for model in (User, Team, Grant, AuditRecord)]
    assert complaint in complaints(call("post", path, body))
    assert [model.objects.count() for model in (User, Team, Grant, AuditRecord)] == before


def test_a_change_touches_only_what_it_names_and_is_recorded_before_and_after(call, signed_in):
    session = signed_in("viewer")
    call("patch", "users/viewer/", {"email": "v@example.com"})
    call("patch", "users/viewer/", {"is_active": False})

    record = AuditRecord.objects.filter(action="user.change").latest("id")
    assert (record.before["is_active"], record.after) == (True, record.before | {"is_active": False})
    assert (record.after["email"], record.address) == ("v@example.com", "127.0.0.1")
    assert session.get("/api/v1/account/").status_code == 401


def test_an_edit_of_an_older_reading_is_refused(call, signed_in):
    admin, team = signed_in("admin"), call("post", "teams/", {"name": "ml"})
    path = f"teams/{team.json()['id']}/"
    shown = revision_in(admin.get(f"/people/{path}"))
    call("patch", "users/viewer/", {"teams": ["ml"]})

    assert call("patch", path, {"members": []}, If_Match=team["ETag"]).status_code == 409
    assert admin.post(f"/people/{path}", {"name": "ml", "members": "", "revision": shown}).status_code != 302
    assert call("get", path).json()["members"] == ["viewer"]


def test_nobody_takes_away_their_own_access(call):
    replies = [
        call("patch", "users/admin/", {"is_administrator": False}),
        call("patch", "users/admin/", {"is_active": False}),
        call("delete", "users/admin/"),
    ]
    assert [reply.status_code for reply in replies] == [409] * 3
    assert access_of("admin").is_administrator
