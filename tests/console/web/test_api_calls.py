import json
import subprocess

import pytest

from console.accounts.models import AuditRecord, Team
from console.core.routes import collect
from console.web.forms.api_calls import Call, form_calls
from tests.console.web.test_parity import names_in

NASTY = 'it\'s $(touch x) `y` \\ "z" $HOME\nEOF\nEOF_\n中文'


def what_curl_gets(call, url="http://console/"):
    script = f'curl() {{ printf "%s\\0" "$@"; cat; }}\n{call.as_curl(url)}'
    return subprocess.check_output(["sh", "-c", script], env={"RAYDECK_TOKEN": "t"}, input="", text=True).split("\0")


def test_a_shell_hands_on_the_users_text_as_it_is():
    url = "http://console/?a=1&b='$(x)"
    *arguments, body = what_curl_gets(Call("PUT", "", NASTY, if_match="'$(x)"), url)

    assert arguments[:7] == ["-X", "PUT", url, "-H", "Authorization: Bearer t", "-H", 'If-Match: "\'$(x)"']
    assert body == NASTY + "\n"
    assert json.loads(what_curl_gets(Call("POST", "", {"text": NASTY}))[-1]) == {"text": NASTY}


def test_every_page_with_a_form_has_its_call():
    """This reaches the pages that open only with a cluster that answers."""
    views = {entry.callback for entry in collect("urlpatterns") if not hasattr(entry.callback, "view_class")}
    with_forms = {
        view for view in views if {"Form", "DraftForm"} & names_in(getattr(view, "__wrapped__", view).__code__)
    }

    assert len(with_forms) > 20
    # One shows the settings without a way to send them; the other only moves from YAML to the form.
    assert sorted(view.__name__ for view in with_forms - form_calls().keys()) == ["detail", "from_yaml"]


def shown(client, action, **fields):
    return client.post("/api-call/", fields, query_params={"form": action}).content.decode()


def test_showing_a_call_changes_nothing(signed_in):
    admin, records = signed_in("admin"), AuditRecord.objects.count()

    assert "curl -X POST http://testserver/api/v1/teams/" in shown(admin, "/people/teams/new/", name="ml")
    assert (Team.objects.count(), AuditRecord.objects.count()) == (0, records)


@pytest.mark.parametrize(
    ("name", "action", "said"),
    [
        ("admin", "/people/teams/new/", "This field is required"),
        ("admin", "/nowhere/", "no form at this address"),
        ("admin", "/sign-out/", "no form at this address"),
        ("admin", "/people/users/999/delete/", "no such user"),
        ("viewer", "/people/users/1/delete/", "Only an administrator"),
        ("viewer", "/clusters/test/addons/kuberay/configure/", "needs the operator role"),
        ("viewer", "/clusters/test/colocation/policy/edit/", "needs the operator role"),
        ("outsider", "/clusters/test/rayjobs/new/", "no cluster called"),
    ],
)
def test_in_place_of_a_call_it_says_what_is_wrong(signed_in, name, action, said):
    text = shown(signed_in(name), action)

    assert said in text
    assert "curl" not in text
