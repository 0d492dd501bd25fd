import tomllib

import pytest

from console.core.paths import PROJECT_DIR


@pytest.mark.parametrize(("lock", "extras"), [("requirements.lock", []), ("requirements-dev.lock", ["dev"])])
def test_the_lock_files_follow_pyproject(lock, extras):
    project = tomllib.loads((PROJECT_DIR / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + [pin for extra in extras for pin in project["optional-dependencies"][extra]]
    locked = {line.partition(" ")[0] for line in (PROJECT_DIR / lock).read_text().splitlines()}
    assert set(wanted) <= locked, "run `make lock`"


@pytest.mark.parametrize(
    ("lock", "address"),
    [
        ("requirements.lock", "://"),
        ("requirements-dev.lock", "://"),
        ("package-lock.json", '"resolved"'),
        ("tests/support/identity_provider/package-lock.json", "://"),
    ],
)
def test_no_lock_file_names_a_registry(lock, address):
    assert address not in (PROJECT_DIR / lock).read_text()
