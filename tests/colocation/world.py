"""A cluster with Koordinator, as the mirror holds it."""

import json

from django.utils import timezone

from colocation.core import kinds
from colocation.core.amounts import BATCH_RESOURCES
from colocation.core.installation import Installation
from colocation.core.nodes import nodes_of
from console.kube.objects import merged
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from tests.console.helpers import stored_cluster
from tests.ray_mgmt.diagnosis.world import thing

GIB = 2**30
PARTS = ("koord-manager", "koord-scheduler", "koord-descheduler", "koordlet")
SCHEDULER_CONFIG = """
apiVersion: kubescheduler.config.k8s.io/v1
profiles:
  - schedulerName: koord-scheduler  # The only one.
    pluginConfig:
      - {name: LoadAwareScheduling, args: {filterExpiredNodeMetrics: false, usageThresholds: {cpu: 65, memory: 95}}}
    plugins:
      filter: {enabled: [{name: LoadAwareScheduling}, {name: DeviceShare}]}
      score: {enabled: [{name: LoadAwareScheduling, weight: 1}]}
"""
DESCHEDULER_CONFIG = """
apiVersion: descheduler/v1alpha2
dryRun: false
profiles:
  - name: koord-descheduler
    plugins:
      evict: {enabled: [{name: MigrationController}]}
"""


def amounts(cpu, gibibytes):
    return {"cpu": f"{round(cpu * 1000)}m", "memory": str(round(gibibytes * GIB))}


def workload(name, namespace="team-a", kind="Deployment", *, replicas=1, ready=None, metadata=None, **container):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "a:v1.8.0"} | container]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    ready = replicas if ready is None else ready
    status = {"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": ready, "availableReplicas": ready}
    status |= {"desiredNumberScheduled": replicas, "numberReady": ready} if kind == "DaemonSet" else {}
    return thing(kind, name, namespace=namespace, spec=spec, status=status, metadata=metadata or {})


def component(part, *, ack=False, **options):
    name, namespace = (f"ack-{part}", "kube-system") if ack else (part, "koordinator-system")
    if part == "koordlet":
        options = {"kind": "DaemonSet", "args": ["-feature-gates=BEMemoryEvict=true,CgroupReconcile=true"]} | options
    return workload(name, namespace, metadata={"labels": {"koord-app": name}}, **options)


def node(name="one", *, labels=None, notes=None, batch=None, kernel="6.1.0", **spec):
    allocatable = amounts(15.5, 62) | {"pods": "110"}
    allocatable |= (
        {BATCH_RESOURCES["cpu"]: str(batch[0] * 1000), BATCH_RESOURCES["memory"]: f"{batch[1]}Gi"} if batch else {}
    )
    status = {
        "capacity": amounts(16, 64),
        "allocatable": allocatable,
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kernelVersion": kernel},
    }
    metadata = {"labels": labels or {}, "annotations": notes or {}}
    return thing("Node", name, namespace="", metadata=metadata, spec=spec, status=status)


def pod(name, requests=None, *, on="one", namespace="team-a", qos=None, priority=0, **content):
    container = {"name": "main", "image": "a", "resources": {"requests": requests or {}}}
    base = {
        "metadata": {"labels": {"koordinator.sh/qosClass": qos} if qos else {}},
        "spec": {"nodeName": on, "priority": priority, "containers": [container]},
        "status": {"phase": "Running", "qosClass": "Burstable"},
    }
    return thing("Pod", name, namespace=namespace, **merged(base, content))


def batch_pod(name, cpu, gibibytes, **options):
    requests = {BATCH_RESOURCES["cpu"]: str(cpu * 1000), BATCH_RESOURCES["memory"]: f"{gibibytes}Gi"}
    return pod(name, requests, qos="BE", priority=5000, **options)


def report(name="one", *, used=(3.8, 21.5), system=(0.8, 1.5), at=None, **pods):
    """Each pod's usage is cores and gibibytes, then its class and priority if they are not a service's."""
    listed = [
        {"namespace": "team-a", "name": pod, "podUsage": {"resources": amounts(cpu, memory)}}
        | dict(zip(("qos", "priority"), marks or ("LS", "koord-prod"), strict=True))
        for pod, (cpu, memory, *marks) in pods.items()
    ]
    usage = {"nodeUsage": {"resources": amounts(*used)}, "systemUsage": {"resources": amounts(*system)}}
    status = {"updateTime": (at or timezone.now()).isoformat(), "nodeMetric": usage, "podsMetric": listed}
    return thing("NodeMetric", name, namespace="", status=status)


class World:
    def __init__(self, cluster=None):
        self.cluster = cluster or stored_cluster("test")
        self.cluster.version = "v1.34.0"
        self.cluster.save()

    @property
    def site(self):
        return Installation(self.cluster)

    def put(self, *objects):
        for item in objects:
            Store(self.cluster.pk, WATCHED[item["kind"]]).save([item])

    def install(self, *, ack=False, without=()):
        self.put(*(component(part, ack=ack) for part in PARTS if part not in without))
        self.put(thing("CustomResourceDefinition", f"{kinds.PROFILE.plural}.{kinds.PROFILE.group}", namespace=""))
        for name, text in {
            "koord-scheduler-config": SCHEDULER_CONFIG,
            "koord-descheduler-config": DESCHEDULER_CONFIG,
        }.items():
            self.put(thing(kinds.CONFIGS[name].name, name, namespace="koordinator-system", data={name: text}))
        return self

    def set_policy(self, policy):
        name, site = self.site.dialect.config_map, self.site
        data = {key: value if isinstance(value, str) else json.dumps(value) for key, value in policy.items()}
        self.put(thing(kinds.CONFIGS[name].name, name, namespace=site.namespace, data=data))

    def node(self, name="one"):
        return nodes_of(self.cluster, [name], each_pods_usage=True)[0]
