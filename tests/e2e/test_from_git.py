"""`pip install git+file://...`, of what is committed, with no lock file, no cache and no usable Node."""

import os
import sys

import pytest

from console.core.paths import PROJECT_DIR
from tests.e2e.main_job import check_installation
from tests.e2e.sandboxed import sandboxed
from tests.support.programs import output_of

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(2400)]

console, api, kubeconfig, kube, cookies = sandboxed("module", installed=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("from-git")
    (folder / "node").write_text("#!/bin/sh\necho v10.0.0\n")
    (folder / "node").chmod(0o755)
    env = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "RAYDECK_CACHE_DIR": str(folder / "cache")}
    output_of(sys.executable, "-m", "venv", folder / "venv")
    output_of(folder / "venv/bin/pip", "install", f"git+{PROJECT_DIR.as_uri()}", cwd=folder, env=env)
    assert list(folder.glob("cache/programs/node-*/bin/node"))
    return folder / "venv"


def test_the_main_job(installed, console, new_page, api, kube):
    check_installation(installed, console, new_page, api, kube)
