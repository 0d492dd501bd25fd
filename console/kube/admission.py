"""Whether the API server's admission still lets an object be created, and if not, which webhook is in the way.

A webhook that a firewall hides from the API server holds every request until its time-out. `failurePolicy: Ignore` is
no protection, since the time-outs add up and the API server ends a create after 34 seconds.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError, UnreachableError
from console.kube.kinds import Kind
from console.kube.objects import Object, dig, holds
from console.kube.releases import owner_of
from console.kube.selectors import Selector

PROMPT_SECONDS = 5
_NAMED_WEBHOOK = re.compile(r'(failed calling|admission) webhook "([^"]+)"')


@dataclass(frozen=True)
class Webhook:
    name: str
    release: tuple[str, str] | None
    """The namespace and name of the Helm release that it belongs to."""
    address: str
    """Its Service as `namespace/name`, or its URL's host."""
    port: str
    """Where the API server's packets arrive, which for a Service is the pods' port and not its own."""
    served: bool
    """False if its Service has no ready pod, in which case no firewall is to blame."""


@dataclass(frozen=True)
class Blockage:
    reason: Literal["timeout", "webhook-failed", "refused"]
    """`refused` is an answer: a policy, a quota or RBAC would not have this object, and may well admit another."""
    cause: str
    """The API server's words."""
    webhooks: list[Webhook]
    """The one that the API server names. After a time-out it names none, so these are all that it would have called.

    Empty if the credential may not list them.
    """


def trial_pod(namespace: str = "default") -> Object:
    """It meets the `restricted` Pod Security level, and has the requests and limits that a quota insists on."""
    amounts = {"cpu": "10m", "memory": "16Mi"}
    container = {
        "name": "pause",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    metadata = {"generateName": "raydeck-dry-run-", "namespace": namespace}
    return {"apiVersion": "v1", "kind": kinds.POD.name, "metadata": metadata, "spec": {"containers": [container]}}


def check_pod_admission(client: Client, namespace: str = "default") -> Blockage | None:
    return check_admission(client, kinds.POD, trial_pod(namespace))


def check_admission(client: Client, kind: Kind, obj: Object) -> Blockage | None:
    """None if a dry run creates the object within PROMPT_SECONDS. A failure that is not admission's is raised."""
    path = kind.path(dig(obj, "metadata", "namespace", default=""))
    deadline = time.monotonic() + PROMPT_SECONDS
    try:
        client.request("POST", path, {"dryRun": "All", "timeout": f"{PROMPT_SECONDS}s"}, obj)
    except UnreachableError as error:
        # If its time ends while it writes the reply, the API server hangs up. One that is down fails the next request.
        if time.monotonic() < deadline:
            raise
        return Blockage("timeout", str(error), webhooks_for(client, kind, obj))
    except ApiError as error:
        if named := _NAMED_WEBHOOK.search(str(error)):
            reason: Literal["webhook-failed", "refused"] = "refused" if named[1] == "admission" else "webhook-failed"
            return Blockage(reason, str(error), webhooks_for(client, kind, obj, only=named[2]))
        if error.status == 504:
            return Blockage("timeout", str(error), webhooks_for(client, kind, obj))
        if error.from_kubernetes and error.status in {400, 403, 404, 422}:
            return Blockage("refused", str(error), [])
        raise
    return None


def webhooks_for(client: Client, kind: Kind, obj: Object, only: str = "") -> list[Webhook]:
    """The webhooks that creating the object would call, or the one named `only`."""
    try:
        configurations = [*client.list(kinds.MUTATING_WEBHOOKS), *client.list(kinds.VALIDATING_WEBHOOKS)]
        name = dig(obj, "metadata", "namespace")
        namespace = client.find(kinds.NAMESPACE, "", name) if name else None
    except ApiError as error:
        if error.status == 403:
            return []
        raise
    return [
        Webhook(hook["name"], owner_of(configuration), *_destination(client, hook["clientConfig"]))
        for configuration in configurations
        for hook in configuration.get("webhooks") or []
        if (hook["name"] == only if only else _intercepts(hook, kind, obj, namespace))
    ]


def _intercepts(hook: Object, kind: Kind, obj: Object, namespace: Object | None) -> bool:
    """`matchConditions` are CEL, which is not evaluated here, so they are taken to hold."""

    def selects(field: str, target: Object | None) -> bool:
        with suppress(ValueError):
            labels = dig(target, "metadata", "labels", default={})
            return target is None or Selector.of(hook.get(field) or {}).matches(labels)
        return True

    covered = any(
        {"CREATE", "*"} & set(rule["operations"])
        and {kind.group, "*"} & set(rule["apiGroups"])
        and {kind.plural, f"{kind.plural}/*", "*", "*/*"} & set(rule["resources"])
        for rule in hook.get("rules") or []
    )
    return covered and selects("namespaceSelector", namespace) and selects("objectSelector", obj)


def _destination(client: Client, config: Object) -> tuple[str, str, bool]:
    if "service" not in config:
        url = urlsplit(config["url"])
        return url.hostname or "", str(url.port or 443), True
    namespace, name, port = config["service"]["namespace"], config["service"]["name"], config["service"]["port"]
    spec = dig(client.find(kinds.SERVICE, namespace, name), "spec", default={})
    target = next((item.get("targetPort", port) for item in spec.get("ports") or [] if item["port"] == port), port)
    if not spec.get("selector"):
        return f"{namespace}/{name}", str(target), bool(spec)
    selector = ",".join(map("=".join, spec["selector"].items()))
    ready = [pod for pod in client.list(kinds.POD, namespace, selector=selector) if holds(pod, "Ready")]
    declared = (item for pod in ready for container in pod["spec"]["containers"] for item in container.get("ports", []))
    number = next((item["containerPort"] for item in declared if item.get("name") == target), target)
    return f"{namespace}/{name}", str(number), bool(ready)
