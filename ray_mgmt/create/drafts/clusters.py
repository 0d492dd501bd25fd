"""A cluster's spec, in whichever kind of object, to and from the form's values."""

from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube.nested import items_at, made_at, mapping_at, put, text_at
from console.kube.objects import Object, dig
from console.kube.quantities import minor_version
from ray_mgmt.core import gangs, reclaimed
from ray_mgmt.core.kueue import QUEUE_NAME_LABEL
from ray_mgmt.core.ray_manifest import version_in_tag
from ray_mgmt.core.specs import QUEUE_LABEL
from ray_mgmt.create.drafts.edit import ClusterFacts, Edit, Values
from ray_mgmt.create.drafts.groups import Start, read_groups, settled_groups, write_groups
from ray_mgmt.create.drafts.pods import QUANTITIES, named, pod_of, ray_container, set_variable
from ray_mgmt.defaults import idle

_OPTIONS = "gcsFaultToleranceOptions"
_OLD_SWITCH = ("metadata", "annotations", "ray.io/ft-enabled")
QUEUE_LABELS = {"queue": QUEUE_LABEL, "local_queue": QUEUE_NAME_LABEL}


def read_ray_cluster(obj: Object, others: list[Object], start: Start) -> Values:
    return read_cluster(obj, mapping_at(obj, "spec")) | {"idle_minutes": idle.minutes_of(obj, start.idle_minutes)}


def write_ray_cluster(obj: Object, others: list[Object], edit: Edit, facts: ClusterFacts) -> None:
    write_cluster(obj, made_at(obj, "spec"), edit, facts)
    if edit.changes("idle_minutes"):
        idle.set_minutes(obj, edit["idle_minutes"])


def read_cluster(obj: Object, spec: Object) -> Values:
    values, head = read_groups(spec), mapping_at(spec, "headGroupSpec")
    version = text_at(spec, "rayVersion")
    values |= {
        "ray_version": "" if version == version_in_tag(values["image"]) else version,
        "autoscaling": spec.get("enableInTreeAutoscaling") is True,
        "service_type": text_at(head, "serviceType") or "ClusterIP",
        "run_on_head": text_at(head, "rayStartParams", "num-cpus") != "0",
        **{name: text_at(obj, "metadata", "labels", label) for name, label in QUEUE_LABELS.items()},
        # With neither, pre-flight turns it on where it can.
        "token_auth": {"token": True, "disabled": False}.get(text_at(spec, "authOptions", "mode")),
    }
    return values | _read_redis(obj, spec) | read_colocation(spec)


def write_cluster(obj: Object, spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    edit = Edit(edit.before, {**edit.after, "worker_groups": settled_groups(edit)})
    write_groups(spec, edit, facts)
    if edit.changes("autoscaling"):
        put(spec, "enableInTreeAutoscaling", edit["autoscaling"] or None)
    write_colocation(obj, spec, edit, facts)
    if edit.changes("service_type"):
        put(spec, ("headGroupSpec", "serviceType"), edit["service_type"])
    if edit.changes("run_on_head"):
        params = made_at(spec, "headGroupSpec", "rayStartParams")
        put(params, "num-cpus", None if edit["run_on_head"] else "0")
    has_workers = any(group["max_replicas"] != 0 for group in edit["worker_groups"])
    if edit.changes("run_on_head", "worker_groups") and not (edit["run_on_head"] or has_workers):
        raise refusal("run_on_head", _("With no workers, nothing would run. Add one, or let the head run tasks."))
    for name in filter(edit.changes, QUEUE_LABELS):
        put(obj, ("metadata", "labels", QUEUE_LABELS[name]), edit[name])
    if edit.changes("image", "ray_version", "token_auth"):
        _write_version_and_auth(spec, edit, facts)
    if edit.changes("redis_address", "redis_secret", "redis_secret_key"):
        _write_redis(obj, spec, edit, facts)


def _write_version_and_auth(spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    version = edit["ray_version"] or version_in_tag(edit["image"])
    put(spec, "rayVersion", version)
    if edit["token_auth"] and not facts.kuberay().since(1, 5, 1):
        message = _("This needs KubeRay 1.5.1 or later, and the cluster has %(installed)s.")
        raise refusal("token_auth", message % {"installed": facts.kuberay()})
    if edit["token_auth"] and minor_version(version) < (2, 52):
        raise refusal("ray_version", _("Token authentication needs Ray 2.52.0 or later. Give the image's version."))
    if edit.changes("token_auth"):
        off = "disabled" if facts.kuberay().since(1, 5, 1) else None
        put(spec, ("authOptions", "mode"), "token" if edit["token_auth"] else off)


def _read_redis(obj: Object, spec: Object) -> Values:
    address, password = dig(spec, _OPTIONS, "redisAddress"), dig(spec, _OPTIONS, "redisPassword")
    if text_at(obj, *_OLD_SWITCH).lower() == "true":
        head = mapping_at(spec, "headGroupSpec", "template", "spec", "containers", 0)
        address, password = named(head, "env", "RAY_REDIS_ADDRESS").get("value"), named(head, "env", "REDIS_PASSWORD")
    return {
        "redis_address": text_at(address),
        "redis_secret": text_at(password, "valueFrom", "secretKeyRef", "name"),
        "redis_secret_key": text_at(password, "valueFrom", "secretKeyRef", "key") or "password",
    }


def _write_redis(obj: Object, spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    address, secret = edit["redis_address"], edit["redis_secret"]
    if secret and not address and not edit.before["redis_address"]:
        raise refusal("redis_address", _("Give the address of the Redis that this password is for."))
    reference = {"name": secret, "key": edit["redis_secret_key"] or "password"}
    password = {"valueFrom": {"secretKeyRef": reference}} if address and secret else None
    # A password written some other way stays, unless the form replaces it.
    new_password = not address or edit.changes("redis_secret") or bool(secret)
    if facts.kuberay().since(1, 3) and dig(obj, *_OLD_SWITCH) is None:
        put(spec, (_OPTIONS, "redisAddress") if address else _OPTIONS, address)
        if new_password:
            put(spec, (_OPTIONS, "redisPassword"), password)
        return
    head = made_at(spec, "headGroupSpec")
    container = ray_container(pod_of(head))
    put(spec, _OPTIONS, None)
    put(obj, _OLD_SWITCH, address and "true")
    set_variable(container, "RAY_REDIS_ADDRESS", {"value": address} if address else None)
    if new_password:
        set_variable(container, "REDIS_PASSWORD", password)
        put(made_at(head, "rayStartParams"), "redis-password", password and "$REDIS_PASSWORD")


def read_colocation(spec: Object) -> Values:
    return {"gang": gangs.has_gang(spec), "elastic_quota": reclaimed.quota_of(spec)}


def write_colocation(obj: Object, spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    """Writes the reclaimed switches, the gang and the quota. Call it after the groups are written."""
    switched = False
    for group, values in zip(items_at(spec, "workerGroupSpecs"), edit["worker_groups"], strict=True):
        own = edit.of_group(values)
        if values["reclaimed"] != own.before.get("reclaimed", False):
            reclaimed.switch(spec, group, on=values["reclaimed"])
            switched = True
        elif values["reclaimed"] and own.changes(*QUANTITIES):
            reclaimed.resized(group, own.before["memory_limit"])
    was, is_now = (any(group["reclaimed"] for group in side["worker_groups"]) for side in (edit.before, edit.after))
    if was != is_now or (is_now and edit.changes(*(f"head_{name}" for name in QUANTITIES))):
        reclaimed.protect_head(spec)
    regrouped = edit.changes("worker_groups", "autoscaling")
    if edit.changes("gang") or (edit["gang"] and regrouped):
        gangs.set_gang(obj, spec, on=edit["gang"])
    if edit.changes("elastic_quota") or (edit["elastic_quota"] and regrouped):
        reclaimed.set_quota(spec, edit["elastic_quota"])
    if switched or edit.changes("gang", "elastic_quota") or (regrouped and (edit["gang"] or edit["elastic_quota"])):
        placement = facts.placement(obj)
        for name in (name for name in ("gang", "elastic_quota") if edit[name] and not placement.scheduler):
            by_volcano = _("Volcano places Ray's pods on this cluster, with its own gangs and queues.")
            raise refusal(
                name, by_volcano if placement.by_volcano else _("This needs koord-scheduler, and the cluster has none.")
            )
        reclaimed.name_scheduler(spec, placement)
