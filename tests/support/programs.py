"""What tests need from outside the checkout. Without it they skip, except in CI, where nothing may go untested."""

import os
import subprocess

import pytest

from console.core.command_errors import ProvisionError
from console.core.paths import PROJECT_DIR
from console.provisioning.programs import provide, provide_prefix


def missing(what, how_to_get_it):
    __tracebackhide__ = True
    message = f"{what} is missing: {how_to_get_it}"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def provided(program):
    try:
        return provide(program)
    except ProvisionError as error:
        missing(program.executable, f"put it on PATH. {error}")


def from_conda_forge(spec):
    """The prefix that holds one pinned package."""
    try:
        return provide_prefix(spec.partition("=")[0], [spec])
    except ProvisionError as error:
        missing(spec, f"it comes from conda-forge. {error}")


def output_of(*argv, timeout=900, **options):
    """The program must succeed."""
    done = subprocess.run(argv, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shared_case(relative_path):
    path = PROJECT_DIR.parent / "shared" / "cases" / relative_path
    if not path.exists():
        missing(f"../shared/cases/{relative_path}", "put the shared folder beside this checkout.")
    return path
