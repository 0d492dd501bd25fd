import html
import re
from operator import attrgetter

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from console.accounts.models import ApiToken, AuditRecord, Grant, SignInLink, Team, User
from console.accounts.sign_in_links import new_link_path
from console.idempotency.models import UsedKey
from tests.console.helpers import JSON, audited
from tests.console.user_management.rows import SECRET, hidden_columns, make_row
from tests.support.cast import PASSWORD

# Teams, grants and the audit log stand in for four of them, and a session's key is a secret that would be in its URL.
DJANGOS_OWN = {"auth.Group", "auth.Permission", "contenttypes.ContentType", "admin.LogEntry", "sessions.Session"}
MODELS = [model for model in apps.get_models() if model._meta.label not in DJANGOS_OWN]
CHANGEABLE = {User, Team, Grant, ApiToken, SignInLink}
YES = {"post": "yes"}


def each(models):
    return pytest.mark.parametrize("model", models, ids=attrgetter("_meta.label"))


@pytest.fixture
def panel(signed_in):
    return signed_in("admin")


def url(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def listed(panel, model, query):
    page = panel.get(url(model, "changelist") + query)
    assert page.status_code == 200, query
    return list(page.context["cl"].result_list)


def user(name):
    return User.objects.get(username=name)


def test_every_model_is_there():
    assert [model._meta.label for model in MODELS if not admin.site.is_registered(model)] == []


@pytest.mark.slow
@each(MODELS)
def test_rows_can_be_searched_and_filtered(panel, model):
    row, _other, options = make_row(model), make_row(model), admin.site.get_model_admin(model)
    word = attrgetter(options.search_fields[0].replace("__", "."))(row)

    assert listed(panel, model, f"?q={word}") == [row]
    assert listed(panel, model, "?q=no-such-word") == []

    assert options.list_filter
    page = panel.get(url(model, "changelist"))
    offered = re.search('id="changelist-filter".*', page.text, re.S)
    links = set(re.findall(r'<a href="(\?[^"]+)"', offered[0]))
    found = {link: listed(panel, model, html.unescape(link)) for link in links}
    assert any(row in rows for link, rows in found.items() if "_facets" not in link)


@each(MODELS)
def test_no_secret_is_shown_or_can_be_asked_about(panel, model):
    row = make_row(model)
    paths = [url(model, "changelist"), *(url(model, view, row.pk) for view in ("change", "history", "delete"))]
    pages = {path: panel.get(path) for path in paths}
    for path, page in pages.items():
        assert page.status_code == 200 or (page.status_code, model in CHANGEABLE) == (403, False), path
        # Every sealed value begins with gAAAAA.
        assert not re.search(f"{SECRET}|gAAAAA", page.text), path

    fields = pages[url(model, "change", row.pk)].text
    assert listed(panel, model, f"?q={SECRET}") == []
    for column in hidden_columns(model):
        assert f'field-{column}"' not in fields
        assert panel.get(url(model, "changelist"), {f"{column}__startswith": "a"}).status_code == 400


@each([model for model in MODELS if model not in CHANGEABLE])
def test_records_and_mirrored_rows_are_read_only(panel, model):
    pk = make_row(model).pk
    for path in (url(model, "add"), url(model, "change", pk), url(model, "delete", pk)):
        assert panel.post(path, YES).status_code == 403
    panel.post(url(model, "changelist"), {"action": "delete_selected", "_selected_action": pk} | YES)
    assert model.objects.filter(pk=pk).exists()


@each(sorted(CHANGEABLE, key=str))
def test_deleting_is_audited_one_by_one_and_in_bulk(panel, model):
    one, *others = (make_row(model) for _row in range(3))

    panel.post(url(model, "delete", one.pk), YES)
    chosen = {"action": "delete_selected", "_selected_action": [row.pk for row in others]}
    panel.post(url(model, "changelist"), chosen | YES)

    assert not model.objects.filter(pk__in=[row.pk for row in (one, *others)]).exists()
    assert sorted(target for *_, target in audited(actor="admin", action__regex="delete|revoke")) == sorted(
        map(str, (one, *others))
    )


def test_creating_a_user_and_a_grant_is_audited(panel, cluster, signed_in):
    assert panel.post(url(User, "add"), {"username": "ada"}).status_code == 302
    grant = {"user": user("ada").pk, "cluster": cluster.pk, "role": "developer"}
    assert "system namespace" in panel.post(url(Grant, "add"), grant | {"namespace": "kube-system"}).text
    assert panel.post(url(Grant, "add"), grant | {"namespace": "team-b"}).status_code == 302

    assert signed_in("ada").get("/clusters/test/").status_code == 200
    assert not user("ada").has_usable_password()
    assert audited(actor="admin", action__endswith=".create") == [
        ("admin", "user.create", "ada"),
        ("admin", "grant.create", "ada: developer @ test/team-b"),
    ]
    assert AuditRecord.objects.get(action="grant.create").namespace == "team-b"


def test_a_change_is_audited_with_what_it_replaced(panel):
    assert panel.post(url(Team, "add"), {"name": "ml"}).status_code == 302
    panel.post(url(Team, "change", Team.objects.get().pk), {"name": "ml", "members": [user("viewer").pk]})
    panel.post(url(User, "change", user("viewer").pk), {"is_active": "on", "is_superuser": "on"})

    team, person = (AuditRecord.objects.get(action=action) for action in ("team.change", "user.change"))
    assert (team.actor, team.before["members"], team.after["members"]) == ("admin", [], ["viewer"])
    assert (person.before["is_administrator"], person.after["is_administrator"]) == (False, True)


def test_an_edit_that_began_before_anothers_is_refused_and_kept_on_the_page(panel):
    team = Team.objects.create(name="ml")
    began_from = panel.get(url(Team, "change", team.pk)).context["adminform"].form["revision"].value()
    assert panel.post(url(Team, "change", team.pk), {"name": "theirs", "revision": began_from}).status_code == 302

    page = panel.post(url(Team, "change", team.pk), {"name": "mine", "revision": began_from})

    assert "Someone has changed it" in page.text
    assert 'value="mine"' in page.text
    assert Team.objects.get().name == "theirs"


def test_removing_a_user_takes_their_access_and_keeps_their_history(panel, bearer):
    assert bearer("viewer").get("/api/v1/audit/").status_code == 403
    bearer("viewer").post("/api/v1/tokens/", {"name": "another"}, JSON, headers={"Idempotency-Key": "one"})
    new_link_path(user("viewer"))
    assert UsedKey.objects.exists()

    assert panel.post(url(User, "delete", user("viewer").pk), YES).status_code == 302

    assert bearer("viewer").get("/api/v1/clusters/").status_code == 401
    found = bearer("admin").get("/api/v1/audit/?actor=viewer&refused=true").json()["results"]
    assert [item["target"] for item in found] == ["GET /api/v1/audit/"]


def test_administrators_cannot_lock_themselves_out(panel):
    me = user("admin")

    assert "cannot take away your own access" in panel.post(url(User, "change", me.pk), {"is_active": "on"}).text
    panel.post(url(User, "delete", me.pk), YES)
    panel.post(url(User, "changelist"), {"action": "delete_selected", "_selected_action": me.pk} | YES)

    me.refresh_from_db()
    assert (me.is_active, me.is_superuser) == (True, True)


def test_the_panel_neither_takes_nor_sets_a_password(panel, client):
    reply = client.post("/admin/login/?next=/admin/", {"username": "admin", "password": PASSWORD})

    assert reply["Location"] == "/sign-in/?next=/admin/"
    assert "_auth_user_id" not in client.session
    assert panel.get("/admin/password_change/")["Location"] == "/account/password/"
    panel.post(f"/admin/accounts/user/{user('viewer').pk}/password/", dict.fromkeys(["password1", "password2"], SECRET))
    assert user("viewer").check_password(PASSWORD)


@pytest.mark.parametrize("query", ["q=%00", "action=%00", "refused__exact=x", "o=99.x", "p=-1", "nonsense=1"])
def test_an_odd_query_gives_no_500(panel, query):
    assert panel.get(f"{url(AuditRecord, 'changelist')}?{query}").status_code in {200, 302, 400}
