import base64
import dataclasses
import json

from console.accounts.access import Access
from console.accounts.models import AuditRecord, User
from console.accounts.roles import Role
from console.clusters.kubeconfig import read_kubeconfig
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.connection import Connection
from console.kube.permissions import missing, permissions
from console.operations import actions
from console.operations.procedures import Procedure, Step
from console.sealed import Sealed
from tests.support.console import free_port
from tests.support.waiting import eventually

JSON = "application/json"
SYSTEM = Access.system("test")
TOKEN = "a-secret-cluster-token"
PLUGIN_API = "client.authentication.k8s.io/v1"
IDLE = Procedure("test.idle", (Step("idle", "Do nothing", lambda run: None),), target_has_changed=lambda *_: False)


def stored_cluster(name, connection=None):
    connection = connection or Connection(f"https://127.0.0.1:{free_port()}", token=TOKEN)
    credentials = Sealed.of(dataclasses.asdict(connection))
    return Cluster.objects.create(
        name=name, source="kubeconfig", credentials=credentials, server=connection.server, version="v1.0.0"
    )


def access_of(name):
    user = User.objects.get(username=name)
    return Access(name, user, user.is_superuser)


def start(cluster, procedure=IDLE, access=SYSTEM, **options):
    defaults = {"role": Role.DEVELOPER, "namespace": "team-a", "target": "thing", "title": "A test", "params": {}}
    return actions.start(access, procedure, cluster, **defaults | options)


def audited(**filters):
    return list(AuditRecord.objects.filter(**filters).order_by("id").values_list("actor", "action", "target"))


def base64_of(text):
    return base64.b64encode(text.encode()).decode()


def kubeconfig(cluster=(), user=None):
    return json.dumps(
        {
            "current-context": "dev",
            "contexts": [{"name": "dev", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:6443", **dict(cluster)}}],
            "users": [{"name": "u", "user": {"token": TOKEN} if user is None else user}],
        },
        indent=1,
    )


def make(kube, kind, namespace, name, **fields):
    metadata = {"name": name, "namespace": namespace, **fields.pop("metadata", {})}
    return kube.create(kind, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields})


def remove(kube, kind, obj):
    meta = obj["metadata"]
    assert kube.delete(kind, meta.get("namespace", ""), meta["name"], uid=meta["uid"])


class Tenant:
    def __init__(self, kube, control_plane, namespace):
        self._kube, self.namespace = kube, namespace
        path = kinds.SERVICE_ACCOUNT.path(namespace, "default", "token")
        token = kube.request("POST", path, body={"spec": {}})["status"]["token"]
        authority = read_kubeconfig(control_plane.kubeconfig).authority
        self.connection = Connection(control_plane.url, authority, token=token)

    def allow(self, kind, *verbs):
        name = f"{self.namespace}-{kind.plural}"
        rule = {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs}
        make(self._kube, kinds.CLUSTER_ROLE, "", name, rules=[rule])
        subject = {"kind": "ServiceAccount", "name": "default", "namespace": self.namespace}
        role = {"apiGroup": kinds.CLUSTER_ROLE.group, "kind": "ClusterRole", "name": name}
        make(self._kube, kinds.CLUSTER_ROLE_BINDING, "", name, roleRef=role, subjects=[subject])
        with Client(self.connection) as client:
            eventually(lambda: not missing(client, permissions(kind, *verbs)))


def plugin(folder, script):
    """A kubeconfig's user who signs in through this shell script."""
    path = folder / "plugin"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    return {"exec": {"apiVersion": PLUGIN_API, "command": str(path), "interactiveMode": "Never"}}
