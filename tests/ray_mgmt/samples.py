"""Small manifests, and the parts that an operator would add."""

import uuid

from console.core.documents import Document, write_documents
from console.kube import kinds
from console.kube.objects import merged
from ray_mgmt.core.manifests import manifests_of
from tests.support.cluster import set_pod_state


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def obj(kind, name, namespace=None, **content):
    version = "ray.io/v1" if kind.startswith("Ray") else "v1"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return merged({"apiVersion": version, "kind": kind, "metadata": metadata}, content)


def pod_spec(container=None, **fields):
    return {"containers": [{"name": "ray", "image": "rayproject/ray:2.52.0", **(container or {})}], **fields}


def cluster_spec(pod=None, **head):
    return {"headGroupSpec": {"template": {"spec": pod or pod_spec()}, **head}}


def ray_cluster(name="demo", namespace=None, pod=None, **head):
    return obj("RayCluster", name, namespace, spec=cluster_spec(pod, **head))


def ray_job(name="demo", namespace=None, pod=None, **spec):
    return obj("RayJob", name, namespace, spec={"entrypoint": "true", "rayClusterSpec": cluster_spec(pod), **spec})


def ray_service(name="demo", namespace=None, pod=None, **spec):
    return obj("RayService", name, namespace, spec={"rayClusterConfig": cluster_spec(pod), **spec})


def config_map(name="code", namespace=None, text="print(1)"):
    return obj("ConfigMap", name, namespace, data={"main.py": text})


def service(name="web", namespace=None, **spec):
    return obj("Service", name, namespace, spec={"ports": [{"port": 8265}], **spec})


def mounting(name):
    return pod_spec(volumes=[{"name": "code", "configMap": {"name": name}}])


def manifests(*objects):
    return manifests_of([Document(item) for item in objects])


def send(api, namespace, *objects, query=""):
    return api.send_yaml(f"clusters/test/manifests/?namespace={namespace}&{query}", write_documents(*objects))


def refusal(reply):
    assert reply.status == 400, reply.data
    return [
        (finding["code"], finding["field"]) for finding in reply.json()["findings"] if finding["severity"] == "error"
    ]


def path_of(item):
    meta = item["metadata"]
    return f"clusters/test/namespaces/{meta['namespace']}/{item['kind'].lower()}s/{meta['name']}/"


def contents(kube, namespace):
    searched = (kinds.CONFIG_MAP, kinds.SERVICE, kinds.RAY_CLUSTER, kinds.RAY_JOB)
    found = {f"{kind.name}/{item['metadata']['name']}" for kind in searched for item in kube.list(kind, namespace)}
    return found - {"ConfigMap/kube-root-ca.crt"}


def owned_by(owner):
    meta = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"]}
    return {"ownerReferences": [reference | {"controller": True}]}


def add_head(kube, cluster, state):
    name, namespace = cluster["metadata"]["name"], cluster["metadata"]["namespace"]
    metadata = owned_by(cluster) | {"labels": {"ray.io/cluster": name, "ray.io/node-type": "head"}}
    pod = kube.create(kinds.POD, obj("Pod", f"{name}-head", namespace, metadata=metadata, spec=pod_spec()))
    return set_pod_state(kube, pod, state)
