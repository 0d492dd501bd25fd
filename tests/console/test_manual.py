import re

import pytest
from django.core.management import get_commands

from console.core.paths import PROJECT_DIR
from tests.support.manual import GENERATED

PAGES = [*PROJECT_DIR.glob("README*.md"), *PROJECT_DIR.glob("docs/*.md"), PROJECT_DIR / "CHANGELOG.md"]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_broken(page, link):
    name, _mark, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or (anchor and anchor not in anchors(target))


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_a_generated_page_is_current(page):
    assert page.read_text() == GENERATED[page](), "Run make docs."


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]

    assert len(links) > 100
    assert [(page.name, link) for page, link in links if is_broken(page, link)] == []


def test_every_command_is_listed():
    ours = {name for name, app in get_commands().items() if (PROJECT_DIR / app.partition(".")[0]).is_dir()}
    listed = set(re.findall(r"`raydeck (\w+)", (PROJECT_DIR / "docs/configuration.md").read_text()))

    assert "up" in ours
    assert ours - listed == set()
