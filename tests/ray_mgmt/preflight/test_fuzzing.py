"""Whatever is sent as a manifest gets findings or a refusal, never an exception."""

import json
from contextlib import suppress

import pytest
import yaml

from console.core.documents import write_documents
from console.core.problems import Refused
from ray_mgmt.core.manifests import read_manifests
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.form import DraftForm
from ray_mgmt.preflight.privileges import privileged_fields
from tests.ray_mgmt.create.test_switching import UNUSUAL
from tests.ray_mgmt.preflight.checking import check, sound
from tests.support.chance import seeds

pytestmark = pytest.mark.slow

SAMPLES = [*([sound(kind)] for kind in ("RayCluster", "RayJob", "RayService")), list(yaml.safe_load_all(UNUSUAL))]


def read_in_every_way(content, version):
    """Whether it was refused or found at fault."""
    try:
        findings = check(content, version)
    except Refused as refusal:
        findings = refusal.findings
    assert all(finding.message for finding in findings)
    json.dumps([str(finding.message) + finding.field for finding in findings], ensure_ascii=False).encode()
    with suppress(Refused):
        privileged_fields(read_manifests(content))
    with suppress(Refused):
        DraftForm(Draft.read(content))
    return any(finding.severity == "error" for finding in findings)


@pytest.mark.parametrize("spoilt", ["values", "bytes"])
def test_spoilt_manifests(spoilt):
    outcomes = set()
    for chance in seeds(300):
        objects = chance.choice(SAMPLES)
        if spoilt == "values":
            content = write_documents(*chance.with_odd_values(objects))
        else:
            content = chance.with_odd_bytes(write_documents(*objects).encode())
        outcomes.add(read_in_every_way(content, chance.choice(["1.2.2", "1.5.1", "1.7.0"])))
    assert outcomes == {True, False}
