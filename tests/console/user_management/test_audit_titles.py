"""The audit log's page says each action in words."""

import ast
import re
from pathlib import Path

import pytest

from console.accounts.models import AuditRecord
from console.accounts.refused_credentials import UNKNOWN
from console.accounts.system_actors import SYSTEM_ACTORS
from console.database import long_lists
from console.operations.procedures import PROCEDURES
from console.user_management.audit.titles import TITLES

ROOT = Path(__file__).parents[3]
WRITER = re.compile(r"\b(_?audit|record|record_refusal)\b")
CODE = re.compile(r"[a-z-]+(\.[a-z-]+)+")


def codes_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Call(args=[_, *_]) if WRITER.search(ast.unparse(node.func)):
                given = node.args[:2]
            case ast.keyword(arg="action") | ast.Assign(targets=[ast.Name(id="action")]):
                given = [node.value]
            case _:
                continue
        texts = (part.value for value in given for part in ast.walk(value) if isinstance(part, ast.Constant))
        yield from (text for text in texts if isinstance(text, str) and CODE.fullmatch(text))


def test_every_action_that_the_source_records_has_a_title():
    packages = ("addons", "colocation", "console", "ray_mgmt")
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    procedures = {kind for kind in PROCEDURES if not kind.startswith("test")}
    # These three are put together from the role's name.
    refusals = {"needs.viewer", "needs.developer", "needs.administrator"}

    assert {code for path in paths for code in codes_in(path)} | procedures | refusals == set(TITLES)


def test_actions_are_read_and_chosen_in_the_readers_language(signed_in):
    client = signed_in("admin")
    for action, target in [("namespace.quota", "Namespace/vision"), ("long.gone", "Thing/old")]:
        AuditRecord.objects.create(actor="ada", action=action, target=target)

    def page(action):
        return client.get("/audit/", {"action": action}, headers={"Accept-Language": "zh-CN"}).text

    quotas, old = page("namespace.quota"), page("long.gone")

    assert '<option value="namespace.quota" selected>修改配额' in quotas
    assert "修改配额" in quotas.partition("<tbody>")[2]
    assert ("Namespace/vision" in quotas, "Thing/old" in quotas) == (True, False)
    assert "<option selected>long.gone" in old
    assert "long.gone" in old.partition("<tbody>")[2]


def test_every_system_actor_that_is_recorded_has_a_name():
    packages = ("addons", "colocation", "console", "ray_mgmt", "sandbox")
    source = "".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))
    only_read = {"[apply]", "[edit]", "[notifications]"}
    actors = {f"[{name}]" for name in re.findall(r'Access\.system\("(.+?)"', source)}

    assert actors - only_read | {UNKNOWN} == set(SYSTEM_ACTORS)


@pytest.mark.parametrize("few_rows", [5000, 3])
def test_the_search_finds_what_the_page_shows_in_either_language(signed_in, monkeypatch, few_rows):
    monkeypatch.setattr(long_lists, "FEW_ROWS", few_rows)
    monkeypatch.setattr(long_lists, "SAMPLE", 2)
    client = signed_in("admin")
    for actor, action, target in [
        ("ada", "namespace.quota", "one"),
        ("ada", "team.create", "change a quota"),
        ("[log saving]", "ray.restore-ttl", "other"),
        ("ada", "namespace.quota", "change a quota twice"),
        ("bo", "namespace.quota", "last"),
    ]:
        AuditRecord.objects.create(actor=actor, action=action, target=target)

    def found(search, **others):
        listed = client.get("/api/v1/audit/", {"search": search, **others}).json()
        return listed["count"], [record["target"] for record in listed["results"]]

    assert found("Change a Quota", page_size=3) == (4, ["last", "change a quota twice", "change a quota"])
    assert found("Change a Quota", page_size=3, page=2) == (4, ["one"])
    assert found("Change a Quota", page_size=1, page=2, ordering="at") == (4, ["change a quota"])
    assert found("修改配额", actor="ada") == (2, ["change a quota twice", "one"])
    assert found("日志保存") == (1, ["other"])
    page = client.get("/audit/", {"search": "job's TTL"}, headers={"Accept-Language": "zh-CN"}).text
    assert ("[日志保存]" in page, "[log saving]" in page) == (True, False)
