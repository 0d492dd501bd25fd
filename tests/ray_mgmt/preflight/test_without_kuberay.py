"""Submitting to an API server that has no CRDs of KubeRay's."""

import pytest

from addons.catalog.kuberay import KUBERAY
from addons.releases.status import APPLY_KIND
from console.clusters.kubeconfig import read_kubeconfig
from console.operations.models import Operation
from console.sealed import Sealed
from ray_mgmt.preflight.run import preflight
from tests.console.helpers import SYSTEM, stored_cluster
from tests.ray_mgmt.samples import manifests, ray_job
from tests.support.cluster import control_plane_in

pytestmark = pytest.mark.slow


def test_nobody_is_told_to_install_what_is_being_installed(db, tmp_path):
    def said():
        findings = preflight(SYSTEM, cluster, manifests(ray_job(entrypoint="true")), "kube-system").findings
        return next(f"{item.message} {item.fix}" for item in findings if item.code == "kuberay-missing")

    with control_plane_in(tmp_path) as plane:
        cluster = stored_cluster("test", read_kubeconfig(plane.kubeconfig))
        assert "Install KubeRay" in said()
        Operation.objects.create(cluster=cluster, kind=APPLY_KIND, target=KUBERAY.target, params=Sealed.of({}))
        assert said() == "KubeRay is still being installed. Try again once it is running."
