"""A gate that the program does not know stops it, so the catalogue is held against the programs' own help."""

import re
import subprocess

import pytest

from addons.catalog.koordinator import KOORDINATOR
from sandbox.core import golang, upstream
from tests.e2e.walkthrough import BUILD_SECONDS

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(3 * BUILD_SECONDS)]


@pytest.mark.parametrize("part", ["manager", "scheduler"])
def test_each_gate_has_the_programs_own_name_and_default(part):
    version, name = KOORDINATOR.versions[0], f"koord-{part}"
    program = golang.build(upstream.koordinator_module(version.number), f"cmd/{name}", name)
    said = subprocess.run([program, "--help"], capture_output=True, text=True, check=False)
    listed = re.findall(r"(\w+)=true\|false \(\w+ - default=(\w+)\)", said.stdout + said.stderr)
    assert {(gate, str(on).lower()) for gate, on in version.gates[f"{part}_gates"].items()} <= set(listed)
