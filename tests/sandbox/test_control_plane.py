import json
import subprocess

import pytest

from console.core.command_errors import ProvisionError
from tests.support.control_plane import ControlPlane
from tests.support.programs import missing

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_it_keeps_objects_over_a_restart_and_forgets_compacted_history(tmp_path):
    def kubectl(*arguments):
        argv = [plane.kubectl, f"--kubeconfig={plane.kubeconfig_path}", f"--cache-dir={tmp_path}/cache", *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=True).stdout

    try:
        plane = ControlPlane(tmp_path, ["--watch-cache=false"])
    except ProvisionError as error:
        missing("Kubernetes", str(error))
    with plane:
        old_version = kubectl("create", "configmap", "first", "--output=jsonpath={.metadata.resourceVersion}")
        kubectl("create", "configmap", "second")
        plane.compact()
        plane.stop_api_server()
        plane.start_api_server()

        assert kubectl("get", "configmap", "first", "--output=name") == "configmap/first\n"
        watch = kubectl("get", "--raw", f"/api/v1/configmaps?watch=1&timeoutSeconds=10&resourceVersion={old_version}")
        assert json.loads(watch.splitlines()[0])["object"]["code"] == 410
