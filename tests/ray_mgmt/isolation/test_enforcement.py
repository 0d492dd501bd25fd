"""The test of enforcement when it cannot tell. Its two answers are tested on the sandbox."""

import pytest

from console.kube import kinds
from console.operations import runner
from ray_mgmt.isolation.enforcement import NAMESPACE, RESULT, start_test
from tests.console.helpers import access_of
from tests.support.cluster import make_namespace, set_status

pytestmark = pytest.mark.live


def test_a_pod_that_cannot_run_leaves_no_result_and_nothing_behind(site, kube):
    make_namespace(kube, NAMESPACE)
    operation = start_test(access_of("operator"), site.cluster, "example.com/no-python:1")
    runner.perform(str(operation.pk))
    (pod,) = kube.list(kinds.POD, NAMESPACE)
    set_status(kube, kinds.POD, NAMESPACE, pod["metadata"]["name"], {"phase": "Failed"})
    runner.perform(str(operation.pk))

    operation.refresh_from_db()
    assert (operation.state, "needs Python" in operation.message) == ("failed", True)
    assert [*kube.list(kinds.POD, NAMESPACE), *kube.list(kinds.NETWORK_POLICY, NAMESPACE)] == []
    assert RESULT not in kube.find(kinds.NAMESPACE, "", NAMESPACE)["metadata"]["labels"]
