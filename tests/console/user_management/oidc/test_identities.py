import pytest

from console.accounts.models import Team, User
from console.core.problems import Forbidden
from console.user_management.oidc.identities import Identity, admit
from tests.console.helpers import JSON, audited
from tests.support.console import free_port

ISSUER = "https://login.example.com"


@pytest.fixture(autouse=True)
def team(cast):
    return Team.objects.create(name="ml", oidc_group="ml-people")


def arrive(subject="1", **claims):
    return admit(Identity.of({"iss": ISSUER, "sub": subject, "groups": ["ml-people"], **claims}), "127.0.0.1")


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"groups": "one"}),
        ("realm_access.roles", {"realm_access": {"roles": ["one"]}}),
        ("https://example.com/groups", {"https://example.com/groups": ["one"]}),
    ],
)
def test_where_providers_put_the_groups(settings, claim, claims):
    settings.OIDC_GROUPS_CLAIM = claim
    assert Identity.of({"iss": ISSUER, "sub": "1", **claims}).groups == {"one"}


@pytest.mark.parametrize("name", ["admin", "ADMIN", "\uff41dmin"])
def test_a_name_never_makes_one_an_existing_user(name):
    user = arrive(preferred_username=name)
    assert (user.username.lower()[:6], user.is_superuser, user.has_usable_password()) == ("admin-", False, False)
    assert arrive(preferred_username="another") == user


def test_the_same_subject_at_another_provider_is_someone_else():
    assert arrive() != arrive(iss="https://other.example.com")


@pytest.mark.parametrize(
    ("claims", "password", "admitted"),
    [
        ({"email": "Guest@example.com", "email_verified": True}, None, True),
        ({"email": "guest@example.com"}, None, False),
        ({"email": "guest@example.com", "email_verified": "false"}, None, False),
        ({"email": "guest@example.com", "email_verified": True}, "a password of their own", False),
    ],
)
def test_an_invitation_by_address_needs_the_providers_word_for_it(claims, password, admitted):
    guest = User.objects.create_user("guest", "guest@example.com", password)
    if admitted:
        assert arrive(groups=[], **claims) == guest
    with pytest.raises(Forbidden, match="none of your groups"):
        arrive("2", groups=[], **claims)


def test_only_mapped_teams_follow_the_provider(team):
    user = arrive(preferred_username="guest")
    user.teams.add(Team.objects.create(name="by-hand"))

    assert [str(item) for item in arrive(groups=[]).teams.all()] == ["by-hand"]
    assert [action for _, action, _ in audited(target="guest")] == ["user.create", "user.change"]


def test_the_administrators_group_gives_and_takes_but_only_when_it_is_set(settings):
    User.objects.filter(pk=arrive().pk).update(is_superuser=True)
    assert arrive().is_superuser
    settings.OIDC_ADMIN_GROUP = "platform"
    assert [arrive().is_superuser, arrive(groups=["platform"]).is_superuser] == [False, True]


def test_a_disabled_user_stays_out():
    User.objects.filter(pk=arrive().pk).update(is_active=False)
    with pytest.raises(Forbidden, match="disabled"):
        arrive()


def test_a_providers_user_gets_no_password_that_would_outlast_it(bearer, signed_in):
    arrive(preferred_username="guest")

    assert bearer("admin").patch("/api/v1/users/guest/", {"password": "quite another phrase"}, JSON).status_code == 409
    assert signed_in("guest").get("/account/password/").status_code == 409


def test_a_provider_that_is_down_is_named_on_the_sign_in_page(client, settings):
    assert client.get("/oidc/sign-in/").status_code == 404
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID = f"http://127.0.0.1:{free_port()}", "raydeck"
    assert "identity provider failed (ConnectionError)" in client.get("/oidc/sign-in/", follow=True).text
