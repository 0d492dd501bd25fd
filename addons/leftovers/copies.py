"""The copy that is made before anything is deleted."""

import json
import re
from dataclasses import dataclass, field

import yaml

from addons.leftovers.classify import served_kind
from addons.leftovers.items import Category, Leftover
from console.core.messages import gettext as _
from console.kube.client import Client
from console.kube.kinds import Kind
from console.kube.objects import Object, dig, pick
from console.operations.run import StepFailed

LIMIT_MIB = 32
PARTS = ("definitions", "objects")
"""kubectl knows a kind only once its CRD is served, so the two can be had apart."""


@dataclass
class Contents:
    limit: int = LIMIT_MIB * 2**20
    parts: dict[str, list[str]] = field(default_factory=lambda: {part: [] for part in PARTS})
    uids: set[str] = field(default_factory=set)
    size: int = 0

    def add(self, part: str, uid: str, text: str) -> None:
        if uid in self.uids:
            return
        self.size += len(text.encode())
        if self.size > self.limit:
            message = _("The copy would be larger than %(mib)d MiB, so nothing was deleted. Choose less at a time.")
            raise StepFailed(message % {"mib": self.limit // 2**20})
        self.uids.add(uid)
        self.parts[part].append(text)


def gather(client: Client, items: list[Leftover], contents: Contents) -> Contents:
    for item in items:
        if (live := find_live(client, item)) is None:
            continue
        if item.category is Category.NODE:
            contents.add("objects", item.uid, _node_comment(item, live))
        elif item.category is Category.CRD:
            contents.add("definitions", item.uid, portable(pick(live, "apiVersion", "kind", "metadata", "spec")))
        elif item.category is not Category.OBJECTS:
            contents.add("objects", item.uid, portable(live))
        if item.category in {Category.CRD, Category.OBJECTS}:
            for obj in client.list(kind_under(live)):
                contents.add("objects", obj["metadata"]["uid"], portable(obj))
    return contents


def find_live(client: Client, item: Leftover) -> Object | None:
    """The leftover's live object. None if it has gone, or if another object has taken its name."""
    live = client.find(item.kind, item.namespace, item.name)
    return live if live and live["metadata"]["uid"] == item.uid else None


def kind_under(crd: Object) -> Kind:
    if (kind := served_kind(crd)) is None:
        raise StepFailed(_("No version of %(name)s is served.") % {"name": crd["metadata"]["name"]})
    return kind


def _node_comment(item: Leftover, node: Object) -> str:
    """A comment, since the node stays and cannot be created again."""
    patch = {
        "metadata": {"annotations": pick(dig(node, "metadata", "annotations", default={}), *item.details)},
        "status": {
            key: pick(dig(node, "status", key, default={}), *item.details) for key in ("capacity", "allocatable")
        },
    }
    return f"# {item}: {json.dumps(patch)}\n"


class _Dumper(yaml.CSafeDumper):
    """LibYAML's, since a CRD can be a megabyte long."""


# kubectl would read text such as `n` or `1e3` as a boolean or a number. This has it quoted.
_Dumper.add_implicit_resolver("!ambiguous", re.compile(r"^(?:[yYnN]|[-+]?\.?\d[\w.+-]*)$"), list("yYnN+-.0123456789"))


def portable(obj: Object) -> str:
    """One YAML document that can be created again. Owner references go, or the garbage collector would delete it."""
    metadata = pick(obj["metadata"], "name", "namespace", "labels", "annotations")
    document = pick(obj, "apiVersion", "kind") | obj | {"metadata": metadata}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True, width=120)
