import re
import shutil

import pytest

from console.core.command_errors import ProvisionError
from console.core.paths import PROJECT_DIR
from console.provisioning import assets
from console.provisioning.programs import NODE
from tests.support.programs import provided

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(provided(NODE).parent), prepend=":")
    folder = tmp_path / "project"
    folder.mkdir()
    for name in ("package.json", "package-lock.json"):
        shutil.copy(PROJECT_DIR / name, folder)
    return folder


def test_only_the_needed_files_reach_the_checkout_and_only_once(project):
    assets.build(project)
    built = {path.name: path.stat().st_mtime_ns for path in project.glob("static/vendor/[!.]*")}
    sources = [*PROJECT_DIR.glob("templates/**/*.html"), *PROJECT_DIR.glob("static/js/**/*.js")]
    used = {name for source in sources for name in re.findall(r"vendor/([\w.-]+)", source.read_text())}
    assert {name.removesuffix(".map") for name in built} == used
    assert not (project / "node_modules").exists()
    assets.build(project)
    assert {path.name: path.stat().st_mtime_ns for path in project.glob("static/vendor/[!.]*")} == built


def test_an_unreachable_registry(project, cache, closed_url, monkeypatch):
    monkeypatch.setenv("npm_config_registry", closed_url)
    monkeypatch.setenv("npm_config_cache", str(cache / "npm"))
    with pytest.raises(ProvisionError, match=r"Could not download the static assets .*ECONNREFUSED"):
        assets.build(project)
    assert not (project / "static").exists()
