"""Stand-ins for the images that the chart runs, packed with no container engine."""

import shutil
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from console.provisioning.programs import REDIS
from sandbox import image_catalog
from sandbox.core import images
from sandbox.core.layout import NODES
from tests.deploy.recipes import image_config
from tests.support import postgres
from tests.support.programs import from_conda_forge

# One node, so that only one has to unpack them.
NODE = NODES[-1]
_PYTHON, _VENV = Path("/usr/local"), Path("/opt/raydeck")


@contextmanager
def published(installed):
    """The console's image, and one with Redis and PostgreSQL. Nothing is kept of them, since no later run uses them."""
    tag = uuid.uuid4().hex[:12]
    made = [
        images.Image("raydeck/console", tag, partial(_fill_console, installed)),
        images.Image("raydeck/stores", tag, _fill_stores),
    ]
    try:
        for image in made:
            images.publish(image)
        yield made
    finally:
        for image in made:
            image.tag_link.unlink(missing_ok=True)
            shutil.rmtree(image.folder, ignore_errors=True)
        # Without it, the node's next start drops what it has unpacked.
        for stamp in NODE.folder.glob("edition-*"):
            stamp.unlink()


def _fill_base(layer):
    layer.copy_tree(image_catalog.python_prefix(), _PYTHON)
    image_catalog.add_system(layer, _PYTHON)


def _fill_console(installed, layer):
    """Laid out as the Dockerfile's last stage, and with its user and environment."""
    _fill_base(layer)
    layer.copy_tree(installed, _VENV)
    # A virtual environment has its own path and its Python's written into it. Later entries replace earlier ones.
    layer.link(_VENV / "bin/python", _PYTHON / "bin/python")
    layer.write(str(_VENV / "pyvenv.cfg"), f"home = {_PYTHON / 'bin'}\ninclude-system-site-packages = false\n")
    script = installed / "moved-raydeck"
    script.write_text((installed / "bin/raydeck").read_text().replace(str(installed), str(_VENV)))
    script.chmod(0o755)
    layer.copy(script, _VENV / "bin/raydeck")
    config = image_config()
    layer.write("/etc/passwd", f"raydeck:x:{config['User']}::/var/lib/raydeck:/bin/sh\n")
    layer.write("/etc/group", f"raydeck:x:{config['User'].partition(':')[2]}:\n")
    return config


def _fill_stores(layer):
    _fill_base(layer)
    # PostgreSQL has its prefix's path written into it.
    prefixes = [from_conda_forge(REDIS.conda_spec), from_conda_forge(postgres.SPEC)]
    for prefix in prefixes:
        layer.copy_tree(prefix, prefix)
    layer.write("/etc/passwd", "postgres:x:10001:10001::/tmp:/bin/sh\n")
    path = ":".join(str(prefix / "bin") for prefix in [*prefixes, _PYTHON, Path("/")])
    return {"Env": [f"PATH={path}"], "User": "10001"}
