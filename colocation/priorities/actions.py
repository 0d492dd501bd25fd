"""The priority classes that an operator allows the developers of a namespace."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext_lazy

from colocation.core import fields
from colocation.priorities.models import AllowedPriorityClass
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing, refusal
from console.kube import kinds
from console.mirror.queries import rows
from console.web.api.etags import editing, revision_of
from console.web.forms.serializers import NamesField, Schema


class PriorityClassesSchema(Schema):
    allowed = NamesField(
        child=fields.name_field("", max_length=253),
        max_length=100,
        label=gettext_lazy("Allowed priority classes"),
        help_text=gettext_lazy("Names, with commas between them. Empty allows none."),
    )


@dataclass(frozen=True)
class PriorityClasses:
    namespace: str
    allowed: list[str]

    @property
    def revision(self) -> str:
        return revision_of(self.allowed)


def allowed_in(cluster: Cluster, namespace: str) -> list[str]:
    """It checks no permission."""
    found = AllowedPriorityClass.objects.filter(cluster=cluster, namespace=namespace)
    return sorted(found.values_list("name", flat=True))


def read(access: Access, cluster: Cluster, namespace: str) -> PriorityClasses:
    access.require(Role.VIEWER, cluster, namespace)
    allowed = allowed_in(cluster, namespace)
    if not allowed and not rows(cluster, kinds.NAMESPACE.name).filter(name=namespace).exists():
        raise Missing(_("There is no namespace called “%(name)s”.") % {"name": namespace})
    return PriorityClasses(namespace, allowed)


def allow(
    access: Access, cluster: Cluster, namespace: str, names: Iterable[str], revision: str = ""
) -> PriorityClasses:
    """Replaces the list. A name need not be a PriorityClass: Kueue has classes of its own."""
    access.require(Role.OPERATOR, cluster)
    after = PriorityClasses(namespace, sorted(set(names)))
    if any(name.startswith("system-") for name in after.allowed):
        message = _("The system's priority classes are for operators alone.")
        raise refusal("allowed", message)
    place = {"cluster": cluster, "namespace": namespace}
    with editing(f"priorities/{cluster.pk}/{namespace}", revision, lambda: read(access, cluster, namespace).revision):
        if (before := allowed_in(cluster, namespace)) != after.allowed:
            AllowedPriorityClass.objects.filter(**place).delete()
            AllowedPriorityClass.objects.bulk_create(AllowedPriorityClass(**place, name=name) for name in after.allowed)
            access.audit(
                "priority-classes.allow",
                f"Namespace/{namespace}",
                cluster=cluster,
                namespace=namespace,
                before={"allowed": before},
                after={"allowed": after.allowed},
            )
    return after
