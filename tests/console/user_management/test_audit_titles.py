"""The audit log's page says each action in words."""

import ast
import re
from pathlib import Path

from console.accounts.models import AuditRecord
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
