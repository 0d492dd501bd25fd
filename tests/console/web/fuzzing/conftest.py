"""A console with one of everything, inside this process. No worker runs, so no request changes the cluster."""

import ipaddress
import socket
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.models import ApiToken, Grant, Team, User
from console.clusters.kubeconfig import read_kubeconfig
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.charts import read_chart
from console.kube.objects import holds
from console.mirror.models import Sync
from console.mirror.registry import WATCHED
from console.provisioning.programs import HELM
from console.sealed import Sealed
from ray_mgmt.history.models import JobRun
from tests.colocation.world import World, amounts, node, pod, report, workload
from tests.console.helpers import JSON, make, start, stored_cluster
from tests.console.web.fuzzing.cases import JOB
from tests.ray_mgmt.changes.shapes import cluster_with, group, service_with
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import ray_job
from tests.support.cluster import client_of, control_plane_in, install_ray_crds, make_namespace, stand_in
from tests.support.console import free_port
from tests.support.programs import provided
from tests.support.waiting import eventually


@pytest.fixture
def plane(tmp_path):
    with control_plane_in(tmp_path) as plane, client_of(plane) as kube:
        install_ray_crds(kube)
        for crd in read_chart(stand_in("koordinator", "1.8.0")).crds:
            name = kube.apply(kinds.CRD, crd)["metadata"]["name"]
            eventually(lambda name=name: holds(kube.find(kinds.CRD, "", name), "Established"), 120)
        for name in ("team-a", "koordinator-system"):
            make_namespace(kube, name)
        yield plane


@pytest.fixture
def cluster(db, plane):
    world = World(stored_cluster("test", read_kubeconfig(plane.kubeconfig))).install()
    world.put(node("demo", batch=(4, 8)), report("demo"), pod("demo", on="demo"))
    world.put(thing("ElasticQuota", "demo", namespace="team-a", spec={"max": amounts(4, 8)}))
    world.put(thing("ClusterColocationProfile", "demo", namespace="", spec={"qosClass": "BE"}))
    world.set_policy({"colocation-config": {"enable": True}})
    with client_of(plane) as kube:
        world.put(
            kube.find(kinds.NAMESPACE, "", "team-a"),
            kube.create(kinds.RAY_CLUSTER, cluster_with(group(), namespace="team-a")),
            kube.create(kinds.RAY_SERVICE, service_with(group(), namespace="team-a")),
            kube.create(kinds.RAY_JOB, ray_job(namespace="team-a")),
            make(kube, kinds.DEPLOYMENT, "team-a", "demo", spec=workload("demo")["spec"]),
        )
        make(kube, kinds.CONFIG_MAP, "koordinator-system", "slo-controller-config", data={"colocation-config": "{}"})
    # Without these, anything that is not in the mirror would be answered with "cannot tell yet".
    now = timezone.now()
    Cluster.objects.update(checked_at=now + timedelta(days=1), contacted_at=now)
    Sync.objects.bulk_create(Sync(cluster=world.cluster, kind=kind, state="live", since=now) for kind in WATCHED)
    return world.cluster


@pytest.fixture
def existing(cluster, bearer):
    """What a route's parameter must be to name something: by the part before it, or else by its own name."""
    admin, here = bearer("admin"), "/api/v1/clusters/test/"
    schedule = {"name": "demo", "namespace": "team-a", "cron": "@daily", "manifests": JOB}
    assert admin.post(f"{here}schedules/", schedule, JSON).status_code == 201
    assert admin.put(f"{here}namespaces/team-a/templates/demo/", {"manifests": JOB}, JSON).status_code == 200
    run = JobRun.objects.create(
        cluster=cluster,
        namespace="team-a",
        name="demo",
        origin="rayjob",
        spec=Sealed.of(ray_job()),
        started_at=timezone.now(),
    )
    team = Team.objects.create(name="demo")
    team.members.add(User.objects.get(username="viewer"))
    return {
        "cluster": "test",
        "namespace": "team-a",
        "name": "demo",
        "group": "small",
        "kind": "Deployment",
        "username": "viewer",
        "addons/": "kuberay",
        "chart-sources/": "kuberay",
        "rbac/": "ray",
        "operations/": str(start(cluster).pk),
        "runs/": str(run.pk),
        "tokens/": ApiToken.objects.get(user__username="viewer").pk,
        "teams/": team.pk,
        "grants/": Grant.objects.get(user__username="viewer").pk,
    }


@pytest.fixture
def contacted(monkeypatch, settings, tmp_path, charts_dir):
    """Every host that this process set out to reach. Any but loopback is stopped before a packet is sent.

    Programs that it starts get no address to go to: there is no local kubeconfig, and charts come from a folder or a
    closed port.
    """
    hosts = set()

    def admit(host):
        hosts.add(host)
        if not _is_loopback(host):
            raise OSError(f"A test must not contact {host!r}.")

    def guarded(original, host_of):
        def call(*args, **options):
            if (host := host_of(*args, **options)) is not None:
                admit(host)
            return original(*args, **options)

        return call

    def peer(_socket, address):
        return address[0] if isinstance(address, tuple) else None

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_args, **_options: host))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, peer))
    (tmp_path / "empty").touch()
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "empty"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    settings.HELM, settings.CHARTS_DIR = str(provided(HELM)), charts_dir
    settings.CHART_MIRROR = f"http://127.0.0.1:{free_port()}"
    return hosts


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
