"""What the Dockerfile and deploy/new-secrets.sh say, for the tests that stand in for a container engine."""

import json
import shlex

from console.core.paths import PROJECT_DIR
from tests.support.programs import output_of


def image_config():
    """The Dockerfile's last stage, as an OCI image's `config`."""
    stage = (PROJECT_DIR / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    said = dict(line.split(" ", 1) for line in stage.splitlines()[1:] if line)
    return {"Env": shlex.split(said["ENV"]), "User": said["USER"], "Cmd": json.loads(said["CMD"])}


def new_secrets():
    return dict(line.split("=", 1) for line in output_of("sh", PROJECT_DIR / "deploy/new-secrets.sh").splitlines())
