"""A Ray cluster's gang, which koord-scheduler starts whole or not at all. Pure."""

from colocation.core.qos_classes import GANG_NAME, GANG_SIZE, SCHEDULER
from console.kube.nested import items_at, made_at, mapping_at, number_at, put, text_at
from console.kube.objects import Object, dig

_OWN_GANG_ANNOTATION = "raydeck.io/gang"


def has_gang(spec: Object) -> bool:
    """Whether it has a gang that the console maintains."""
    return bool(dig(spec, "headGroupSpec", "template", "metadata", "annotations", _OWN_GANG_ANNOTATION))


def set_gang(obj: Object, spec: Object, *, on: bool) -> None:
    put(
        made_at(spec, "headGroupSpec", "template"),
        ("metadata", "annotations", _OWN_GANG_ANNOTATION),
        "true" if on else None,
    )
    name = f"{obj['kind'].lower()}-{text_at(obj, 'metadata', 'name')}"
    write(spec, name if on else "", str(size_for(spec)) if on else "")


def name_and_size(group: Object) -> tuple[str, str]:
    annotations = mapping_at(group, "template", "metadata", "annotations")
    return text_at(annotations, GANG_NAME), text_at(annotations, GANG_SIZE)


def size_for(spec: Object) -> int:
    """The gang's size: the head, and the fewest workers that the cluster runs with."""
    return 1 + sum(_fewest_pods(group, spec) for group in items_at(spec, "workerGroupSpecs"))


def write(spec: Object, name: str, size: str) -> None:
    for group in [*filter(None, [mapping_at(spec, "headGroupSpec")]), *items_at(spec, "workerGroupSpecs")]:
        for key, value in {GANG_NAME: name, GANG_SIZE: size}.items():
            put(made_at(group, "template"), ("metadata", "annotations", key), value)


def add_new_groups(spec: Object) -> None:
    head = spec["headGroupSpec"]
    for group in items_at(spec, "workerGroupSpecs"):
        if not name_and_size(group)[0] and text_at(head, "template", "spec", "schedulerName") == SCHEDULER:
            made_at(group, "template", "spec").setdefault("schedulerName", SCHEDULER)
    write(spec, *name_and_size(head))


def resize(spec: Object) -> None:
    write(spec, name_and_size(spec["headGroupSpec"])[0], str(size_for(spec)))


def _fewest_pods(group: Object, spec: Object) -> int:
    if group.get("suspend"):
        return 0
    least, replicas = (number_at(group, key) or 0 for key in ("minReplicas", "replicas"))
    count = least if spec.get("enableInTreeAutoscaling") else max(least, replicas)
    most = number_at(group, "maxReplicas")
    return (count if most is None else min(count, most)) * (number_at(group, "numOfHosts") or 1)
