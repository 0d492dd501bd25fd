"""The form's three choices that ask something of Koordinator, to and from a cluster's spec."""

from django.utils.translation import gettext as _

from console.kube.objects import Object
from console.kube.trees import items_at
from ray_mgmt.compose.edits import Edit, Surroundings, Values, refusal
from ray_mgmt.compose.pods import QUANTITIES
from ray_mgmt.reclaim import marks


def read_colocation(spec: Object) -> Values:
    return {"gang": marks.has_gang(spec), "elastic_quota": marks.quota_of(spec)}


def write_colocation(obj: Object, spec: Object, edit: Edit, around: Surroundings) -> None:
    """After the groups themselves."""
    switched = False
    for group, values in zip(items_at(spec, "workerGroupSpecs"), edit["worker_groups"], strict=True):
        own = edit.of_group(values)
        if values["reclaimed"] != own.before.get("reclaimed", False):
            marks.switch(spec, group, on=values["reclaimed"])
            switched = True
        elif values["reclaimed"] and own.touches(*QUANTITIES):
            marks.resized(group, own.before["memory_limit"])
    was, is_now = (any(group["reclaimed"] for group in side["worker_groups"]) for side in (edit.before, edit.after))
    if was != is_now or (is_now and edit.touches(*(f"head_{name}" for name in QUANTITIES))):
        marks.protect_head(spec)
    regrouped = edit.touches("worker_groups", "autoscaling")
    if edit.touches("gang") or (edit["gang"] and regrouped):
        marks.set_gang(obj, spec, on=edit["gang"])
    if edit.touches("elastic_quota") or (edit["elastic_quota"] and regrouped):
        marks.set_quota(spec, edit["elastic_quota"])
    if switched or edit.touches("gang", "elastic_quota") or (regrouped and (edit["gang"] or edit["elastic_quota"])):
        placement = around.placement(obj)
        for name in (name for name in ("gang", "elastic_quota") if edit[name] and not placement.scheduler):
            by_volcano = _("Volcano places Ray's pods on this cluster, with its own gangs and queues.")
            raise refusal(
                name, by_volcano if placement.by_volcano else _("This needs koord-scheduler, and the cluster has none.")
            )
        marks.name_scheduler(spec, placement)
