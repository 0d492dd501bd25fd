"""The rules for names hold wherever a row is edited, and rows that already break them can still be managed."""

import html
import re

import pytest
from django.core.exceptions import ValidationError

from console.accounts.models import Team, User
from tests.console.helpers import JSON, audited


@pytest.fixture
def admin(signed_in):
    return signed_in("admin")


def value_of(page, field):
    return html.unescape(re.search(f'name="{field}" id="id_{field}" value="(.*?)"', page.text)[1])


@pytest.mark.parametrize(
    ("model", "field", "name"),
    [
        (Team, "name", "Data Science"),
        (Team, "name", "a,b"),
        (User, "username", ".."),
        (User, "username", "\uff41da"),
    ],
)
def test_the_model_and_so_the_admin_panel_refuse_a_bad_name(admin, model, field, name):
    page = admin.post(f"/admin/accounts/{model._meta.model_name}/add/", {field: name})

    assert page.context["adminform"].errors[field][0].startswith("Use ")
    assert not model.objects.filter(**{field: name}).exists()
    with pytest.raises(ValidationError, match="Use "):
        model(**{field: name}).full_clean()


@pytest.mark.parametrize("name", ["Data Science", "a, b; c", 'The "A" team', '"'])
def test_a_member_of_a_badly_named_team_can_be_disabled(admin, name):
    user = User.objects.get(username="viewer")
    user.teams.add(Team.objects.create(name=name), Team.objects.create(name="ml"))
    teams = value_of(admin.get(user.get_absolute_url()), "teams")

    assert admin.post(user.get_absolute_url(), {"teams": teams, "is_active": "false"}).status_code == 302

    user.refresh_from_db()
    assert (user.is_active, {team.name for team in user.teams.all()}) == (False, {name, "ml"})


@pytest.mark.parametrize("path", ["/people/teams/{}/", "/admin/accounts/team/{}/change/"])
def test_a_badly_named_team_can_be_saved_and_renamed_but_not_to_another_bad_name(admin, path):
    path = path.format(Team.objects.create(name="Data Science").pk)

    saved = [admin.post(path, {"name": name}).status_code == 302 for name in ("Data Science", "M L", "data-science")]

    assert (saved, Team.objects.get().name) == ([True, False, True], "data-science")


@pytest.mark.parametrize(
    ("path", "as_it_is"),
    [
        ("/people/users/{}/", {"username": "", "is_active": "false"}),
        ("/admin/accounts/user/{}/change/", {"username": ".."}),
    ],
)
def test_a_badly_named_user_can_be_disabled_and_renamed(admin, path, as_it_is):
    user = User.objects.create(username="..")
    path = path.format(user.pk)
    assert 'name="username"' in admin.get(path).text

    assert admin.post(path, as_it_is).status_code == 302
    assert not User.objects.get(username="..").is_active
    assert [admin.post(path, {"username": name}).status_code == 302 for name in (".", "VIEWER", "dots")] == [0, 0, 1]

    assert User.objects.get(pk=user.pk).username == "dots"
    assert audited(action="user.rename") == [("admin", "user.rename", "dots")]


def test_a_sound_name_is_kept(bearer):
    assert "keeps their name" in bearer("admin").patch("/api/v1/users/viewer/", {"username": "other"}, JSON).text
