"""How a chart's objects are named to people, and told apart."""

from console.kube.objects import Object


def title_of(obj: Object) -> str:
    return f"{obj['kind']}/{obj['metadata']['name']}"


def identity(obj: Object) -> tuple[str, str]:
    return title_of(obj), obj["metadata"]["namespace"]
