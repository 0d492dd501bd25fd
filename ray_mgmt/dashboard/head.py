"""Ray's own HTTP API on a cluster's head, by way of the API server. That needs no NodePort."""

import base64
import re
from dataclasses import dataclass

from console.clusters.needs import Feature, need
from console.kube import kinds
from console.kube.objects import Object, dig
from console.kube.streams import AsyncClient
from console.mirror.models import Row

need(Feature.DASHBOARD, kinds.POD, "get", subresource="proxy")
need(Feature.DASHBOARD, kinds.SECRET, "get")

_TOKEN_KEY = "auth_token"


def token_source(ray_cluster: Object) -> dict[str, str]:
    """Where the head's token is, for the mirror: in the operator's Secret, or in one that its environment names."""
    options = dig(ray_cluster, "spec", "authOptions", default={})
    if options.get("mode") == "token" and not options.get("enableK8sTokenAuth"):
        # The operator keeps the end of a long name, and makes it begin with a letter.
        made = re.sub("^[^a-z]", "r", ray_cluster["metadata"]["name"][-50:])
        return {"token_secret": options.get("secretName") or made, "token_key": _TOKEN_KEY}
    variables = dig(ray_cluster, "spec", "headGroupSpec", "template", "spec", "containers", 0, "env", default=[])
    variable = next((item for item in variables if item.get("name") == "RAY_AUTH_TOKEN"), None)
    source = dig(variable, "valueFrom", "secretKeyRef", default={})
    return {"token_secret": source.get("name", ""), "token_key": source.get("key", _TOKEN_KEY)}


@dataclass(frozen=True)
class Head:
    namespace: str
    pod: str
    port: int
    token_secret: str
    """Empty unless the cluster has token authentication."""
    token_key: str = _TOKEN_KEY

    @classmethod
    def of(cls, ray_cluster: Row, pod: Row) -> "Head":
        summary = ray_cluster.summary
        token = summary["token_secret"], summary.get("token_key", _TOKEN_KEY)
        return cls(pod.namespace, pod.name, summary["dashboard_port"], *token)

    @property
    def prefix(self) -> str:
        return kinds.POD.path(self.namespace, f"{self.pod}:{self.port}", "proxy")

    async def credentials(self, client: AsyncClient) -> dict[str, str]:
        """As headers. The API server drops `Authorization`, so Ray's token goes in its other header."""
        if not self.token_secret:
            return {}
        secret = await client.get(kinds.SECRET.path(self.namespace, self.token_secret))
        token = base64.b64decode(dig(secret, "data", self.token_key, default=""))
        return {"X-Ray-Authorization": "Bearer " + re.sub(b"[^!-~]", b"", token).decode()}
