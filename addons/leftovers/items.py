"""The type of a leftover, and validating the user's choice among them."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import ngettext
from console.core.problems import Refused
from console.kube.kinds import Kind


class Category(models.TextChoices):
    """In the order of deletion: a dead webhook can refuse every other change."""

    WEBHOOK = "webhook", gettext_lazy("Dead webhooks")
    STUCK = "stuck", gettext_lazy("Objects stuck on finalizers")
    OBJECTS = "objects", gettext_lazy("Objects of CRDs that stay")
    CRD = "crd", gettext_lazy("CRDs")
    CONFIG_MAP = "configmap", gettext_lazy("ConfigMaps of nodes")
    PRIORITY_CLASS = "priorityclass", gettext_lazy("Priority classes")
    NODE = "node", gettext_lazy("Resources and annotations on nodes")


@dataclass(frozen=True)
class Leftover:
    category: Category
    kind: Kind
    namespace: str
    name: str
    uid: str
    details: tuple[str, ...] = ()
    """The finalizers, missing Services or keys on a node that make it a leftover."""
    objects: int = 0
    """How many objects of a CRD go with it."""
    withheld: str = ""
    """Why it is not offered."""

    @property
    def id(self) -> str:
        resource = ".".join(filter(None, [self.kind.plural, self.kind.group if self.kind.namespaced else ""]))
        needs_resource = self.category in {Category.STUCK, Category.WEBHOOK}
        return "/".join(filter(None, [self.category.value, resource * needs_resource, self.namespace, self.name]))

    @property
    def needs_name(self) -> bool:
        return self.objects > 0

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}" if self.namespace else f"{self.kind.name} {self.name}"


@dataclass(frozen=True)
class Report:
    offered: list[Leftover]
    withheld: list[Leftover]
    installed: str = ""
    """Why the add-on counts as installed, in which case nothing is offered."""


def unconfirmed(item: Leftover) -> Finding:
    message = ngettext("%(name)s still has %(count)d object.", "%(name)s still has %(count)d objects.", item.objects)
    return Finding(
        code="crd-has-objects",
        field="confirm",
        object=f"{item.kind.name}/{item.name}",
        message=message % {"name": item.name, "count": item.objects},
        fix=_("Give the CRD's name to confirm that its objects are to be deleted."),
    )


def choose(offered: list[Leftover], ids: Collection[str] | None, confirmed: Collection[str]) -> list[Leftover]:
    """With no `ids`, every item that needs no confirmation or has it. Raises Refused for a missing confirmation."""
    if ids is None:
        chosen = [item for item in offered if not item.needs_name or item.name in confirmed] or offered
    else:
        chosen = [item for item in offered if item.id in ids]
    crds = {item.name for item in offered if item.category in {Category.CRD, Category.OBJECTS}}
    findings = [
        Finding(code="not-offered", field="item", message=_("“%(id)s” is not among the leftovers.") % {"id": unknown})
        for unknown in sorted(set(ids or ()) - {item.id for item in offered})
    ]
    findings += [
        Finding(code="unknown-crd", field="confirm", message=_("“%(name)s” is not a CRD on offer.") % {"name": name})
        for name in sorted(set(confirmed) - crds)
    ]
    findings += [unconfirmed(item) for item in chosen if item.needs_name and item.name not in confirmed]
    if findings:
        raise Refused(findings)
    return chosen
