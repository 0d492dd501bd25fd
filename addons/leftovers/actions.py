"""What people can do with leftovers. All of it needs the operator role."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from addons.leftovers.clearing import CLEAR, ClearParams, still_installed
from addons.leftovers.copies import PARTS
from addons.leftovers.items import Report, choose
from addons.leftovers.models import Copy
from addons.leftovers.survey import survey
from addons.releases.status import AddonState
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing, asking_cluster, refusal
from console.operations.actions import start
from console.operations.models import Operation


def find_leftovers(access: Access, state: AddonState) -> Report:
    access.require(Role.OPERATOR, state.cluster)
    with asking_cluster(), client_for(state.cluster) as client:
        return survey(client, state.cluster, state.addon)


def clear_leftovers(
    access: Access, state: AddonState, report: Report, ids: Collection[str] | None, confirmed: Collection[str]
) -> Operation:
    access.require(Role.OPERATOR, state.cluster)
    if report.installed:
        raise Conflict(still_installed(state.addon, report.installed))
    items = {item.id: item.uid for item in choose(report.offered, ids, confirmed)}
    return start(
        access,
        CLEAR,
        state.cluster,
        role=Role.OPERATOR,
        target=state.addon.target,
        title=_("Clear the leftovers of %(addon)s") % {"addon": state.addon.title},
        params=ClearParams(addon=state.addon.name, items=items, confirmed=sorted(confirmed)),
        link=reverse("addon-leftovers", args=[state.cluster.name, state.addon.name]),
        before={"items": list(items)},
        after={"confirmed": sorted(confirmed)},
    )


def copies_of(access: Access, state: AddonState) -> QuerySet[Copy]:
    access.require(Role.OPERATOR, state.cluster)
    copies = Copy.objects.filter(cluster=state.cluster, addon=state.addon.name)
    return copies.select_related("operation").defer("content")


def read_copy(access: Access, state: AddonState, operation: UUID, part: str) -> tuple[str, str]:
    """A file name, and the YAML of one part or of all."""
    copy = copies_of(access, state).filter(operation=operation).first()
    if copy is None:
        raise Missing(_("That operation kept no copy of this add-on's leftovers."))
    if part and part not in PARTS:
        message = _("There is no such part. There is: %(names)s.") % {"names": ", ".join(PARTS)}
        raise refusal("part", message, "unknown-part")
    content = copy.content.open()
    access.audit("addon.leftovers.download", state.addon.target, cluster=state.cluster, after={"copy": str(operation)})
    return f"{copy}-{part or 'all'}.yaml", "".join(content[name] for name in PARTS if part in {"", name})
