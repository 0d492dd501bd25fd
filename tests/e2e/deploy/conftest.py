"""These modules share one wheel, and one sandbox that the wheel's `raydeck up` runs."""

import os
import shutil
import sys

import pytest

from console.core.paths import PROJECT_DIR
from sandbox import image_catalog
from tests.e2e.sandboxed import sandboxed
from tests.support.programs import output_of

console, api, kubeconfig, kube, cookies = sandboxed("package", installed=True)


@pytest.fixture(scope="package")
def context(tmp_path_factory):
    """What .dockerignore lets a build see."""
    folder = tmp_path_factory.mktemp("context")
    for line in (PROJECT_DIR / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, target = PROJECT_DIR / line[1:], folder / line[1:]
            target.parent.mkdir(exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)
    return folder


@pytest.fixture(scope="package")
def wheel(tmp_path_factory, context):
    folder = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ".", cwd=context)
    return next(folder.glob("raydeck-*.whl"))


@pytest.fixture(scope="package")
def installed(tmp_path_factory, context, wheel):
    """By the Dockerfile's own script, and for the Python that the image will have."""
    folder = tmp_path_factory.mktemp("installed")
    env = os.environ | {"PYTHON": str(image_catalog.python_prefix() / "bin/python")}
    output_of("sh", "deploy/install.sh", wheel, folder, cwd=context, env=env)
    yield folder
    shutil.rmtree(folder)
