"""A cluster's optional features: GCS fault tolerance, authentication, TLS, network policies and history."""

from collections.abc import Iterator

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.names import LABEL
from console.kube import kinds
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, ray_container

_CODE = "fault-tolerance"
_COLLECTOR_VARIABLES = {
    "POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE", "RAY_ROLE", "OWNER_KIND", "OWNER_NAME",
    "EVENTS_PORT",
}  # fmt: skip
_STORAGE_VARIABLES = {
    "GCS": ["GCS_BUCKET"],
    "S3": ["S3_REGION"],
    "ALIYUNOSS": ["OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"],
}
_AZURE = ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL")


def _redis(ray: RayManifest) -> Iterator[Finding]:
    options, env, params = ray.cluster["gcsFaultToleranceOptions"], ray.head_env, ray.head["rayStartParams"]
    switch, address = ray.annotations["ray.io/ft-enabled"], env.named("RAY_REDIS_ADDRESS")
    if address and not options.given and switch.text.lower() != "true":
        message = _("RAY_REDIS_ADDRESS is set, but GCS fault tolerance is not switched on.")
        fix = _("Switch it on with gcsFaultToleranceOptions or the annotation ray.io/ft-enabled, or drop the variable.")
        yield ray.refused((1, 3), env.error(_CODE, message, fix, switch.set("true")))
    elif ray.head and switch.text.lower() == "true" and not (options.given or address):
        message = _("GCS fault tolerance is switched on, but the head has no RAY_REDIS_ADDRESS.")
        if not ray_container(ray.head)["envFrom"]:
            yield switch.warning(_CODE, message, _("Give it the address of a Redis server."))
    if not ray.kuberay.since(1, 3):
        return
    older = [switch, ray.annotations["ray.io/external-storage-namespace"], params["redis-password"]]
    clashing = [*older, address, env.named("REDIS_PASSWORD")] if options.given else []
    for field in filter(None, [*clashing, params["redis-username"], env.named("REDIS_USERNAME")]):
        name, at = (field["name"].text, env) if field["name"] else (field.key, field)
        message, fix = _("%(name)s is the older way to set up Redis."), _("Use only gcsFaultToleranceOptions.")
        yield ray.refused((1, 3), at.error(_CODE, message, fix, field.remove() if field is switch else [], name=name))
    if options.given and not options["redisAddress"] and options["backend"].text != "rocksdb":
        fix = _("Give it the address of a Redis server.")
        yield options["redisAddress"].error(_CODE, _("GCS fault tolerance keeps its data in Redis."), fix)


def _shared_storage(ray: RayManifest) -> Iterator[Finding]:
    stated = ray.cluster.at("gcsFaultToleranceOptions", "externalStorageNamespace")
    fixed = stated or ray.annotations["ray.io/external-storage-namespace"]
    if fixed and ray.service and ray.service.at("upgradeStrategy", "type").text != "None":
        message = _("During an upgrade, the old and the new cluster would share their data in Redis.")
        yield fixed.warning(_CODE, message, _("Leave it to the operator."), fixed.remove())


def _unfit(ray: RayManifest, code: str, field: ManifestField, other: str) -> Finding:
    finding = field.error(code, _("This does not go with %(other)s."), _("Remove it."), field.remove(), other=other)
    return ray.refused((1, 7), finding)


def _embedded_storage(ray: RayManifest) -> Iterator[Finding]:
    options = ray.cluster["gcsFaultToleranceOptions"]
    if options["backend"].text != "rocksdb":
        if options["storage"].given:
            yield _unfit(ray, _CODE, options["storage"], "backend: redis")
        return
    yield from ray.gated(options["backend"], "GCSFaultToleranceEmbeddedStorage")
    for key in ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"):
        if options[key]:
            yield _unfit(ray, _CODE, options[key], "backend: rocksdb")
    for key in ("size", "storageClassName", "accessModes"):
        if options.at("storage", "claimName") and options["storage"][key]:
            yield _unfit(ray, _CODE, options["storage"][key], "claimName")
    yield from ray.managed(ray.head_env, {"RAY_gcs_storage", "RAY_gcs_storage_path"})
    yield from ray.managed(ray_container(ray.head)["volumeMounts"], {"gcs-storage", "/data/gcs"})
    yield from ray.managed(ray.head.at("template", "spec", "volumes"), {"gcs-storage"})


def _tls(ray: RayManifest) -> Iterator[Finding]:
    if (options := ray.cluster["tlsOptions"]).given:
        yield from ray.gated(options, "RayClusterMTLS")
    variables = {"RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT"}
    for holder in [*map(ray_container, ray.groups), ray.cluster["autoscalerOptions"]]:
        if options["enabled"]:
            yield from ray.managed(holder["env"], variables)
            yield from ray.managed(holder["volumeMounts"], {"ray-tls", "/etc/ray/tls"})


def _network_policy(ray: RayManifest) -> Iterator[Finding]:
    if not (policy := ray.cluster["networkPolicy"]).given:
        return
    yield from ray.gated(policy, "RayClusterNetworkPolicy")
    mode = policy["mode"].text
    unrestricted = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(mode, "")
    for holder in [policy["head"], policy["worker"], *policy["workerGroups"]]:
        if holder[unrestricted]:
            yield _unfit(ray, "network-policy", holder[unrestricted], f"mode: {mode}")
    names = {group["groupName"].text: group["groupName"] for group in ray.workers}
    for name in (name for name in names.values() if not LABEL.match(name.text)):
        message, fix = _("This goes into a NetworkPolicy's name."), _("Use lower-case letters, digits and hyphens.")
        yield ray.refused((1, 7), name.error("network-policy", message, fix))
    for name in (item["groupName"] for item in policy["workerGroups"] if item["groupName"].text not in names):
        finding = name.error("network-policy", _("No worker group has this name."), _("Name one that is there."))
        yield ray.refused((1, 7), finding)


def _history(ray: RayManifest) -> Iterator[Finding]:
    if not (options := ray.cluster["historyServerOptions"]).given:
        return
    yield from ray.gated(options, "RayClusterHistoryServer")
    image, env = options.at("collectorOptions", "image"), options.at("collectorOptions", "env")
    yield from ray.managed(env, _COLLECTOR_VARIABLES)
    for group in ray.groups:
        yield from ray.managed(group.at("template", "spec", "containers"), {"ray-history-collector"})
    lacking = [(env, name) for name in _lacking_for_storage(env)] + ([] if image else [(image, "image")])
    for field, name in lacking:
        yield ray.refused((1, 7), field.error("history", _("The collector needs %(name)s."), _("Add it."), name=name))


def _lacking_for_storage(env: ManifestField) -> list[str]:
    given = {item["name"].text for item in env if item["value"] or item["valueFrom"]}
    backend = env.named("STORAGE_BACKEND")["value"].text.upper()
    if backend == "AZUREBLOB":
        mode = env.named("AZURE_STORAGE_AUTH_MODE")["value"].text.strip().lower()
        either = {"connection_string": _AZURE[:1], "workload_identity": _AZURE[1:], "default": _AZURE[1:]}.get(
            mode, _AZURE
        )
        return [] if given & set(either) else [either[0]]
    return (
        [name for name in _STORAGE_VARIABLES.get(backend, []) if name not in given] if backend else ["STORAGE_BACKEND"]
    )


def _of_1_7(ray: RayManifest) -> Iterator[Finding]:
    for rule in (_embedded_storage, _tls, _network_policy, _history) if ray.kuberay.since(1, 7) else ():
        yield from rule(ray)


def _authentication(ray: RayManifest) -> Iterator[Finding]:
    options = ray.cluster["authOptions"]
    token, by_kubernetes = options["mode"].text == "token", options["enableK8sTokenAuth"]
    if by_kubernetes and ray.kuberay.since(1, 6):
        if not token or options["secretName"] or ray.kind != kinds.RAY_CLUSTER.name:
            message = _("This works only in a RayCluster, with the mode token and no secretName.")
            yield ray.refused((1, 6), by_kubernetes.error("auth", message, _("Remove it."), by_kubernetes.remove()))
        yield from ray.needs_ray((2, 55), "enableK8sTokenAuth", (1, 6))
    elif token and ray.kuberay.since(1, 5, 1):
        yield from ray.needs_ray((2, 52), _("Token authentication"), (1, 5, 1))


RULES = (_redis, _shared_storage, _of_1_7, _authentication)
