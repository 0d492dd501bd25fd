"""One round of diagnosis: gather the facts for the changed objects, apply the rules, and store what differs."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.fields.json import KT
from django.utils.functional import cached_property

from addons.catalog import CATALOG
from addons.releases.release import CONTROLLERS
from addons.releases.status import AddonState
from colocation.core.amounts import Amounts
from colocation.core.nodes import largest_batch_offer
from colocation.core.summaries import PodColocation
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.changes import Change, ChangeSet, ObjectKey
from console.mirror.models import MirroredObject
from console.mirror.queries import label, rows
from console.mirror.summaries import PodSummary
from ray_mgmt.core.summaries import RaySummary
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import Event, Facts, Pod, ProbeAnswers
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.operator_rules import addon_causes
from ray_mgmt.diagnosis.operators import Operators
from ray_mgmt.diagnosis.probes import Load, Probe
from ray_mgmt.diagnosis.rules import diagnose, observed_status

logger = logging.getLogger(__name__)

FAILED_AT_ONCE = 25
_BATCH = 100
_MOST_ADDON_PODS = 3
_OPEN = ["starting", "running", "ready", "degraded", "deleting"]
# A pod, its Ray cluster or submitter, and their job or service.
_GENERATIONS = 3
_CONTENT = ["causes", "masked_causes", "edited_at", "is_final"]


@dataclass
class Outcome:
    asked: dict[ObjectKey, set[Probe[Any]]] = field(default_factory=dict)
    changed: defaultdict[str, set[Change]] = field(default_factory=lambda: defaultdict(set))
    """The hints to send, by topic."""
    unsettled: set[ObjectKey] = field(default_factory=set)
    """The objects whose diagnosis may change as time passes, even if nothing else does."""
    seconds: float = 0
    """CPU time."""


@dataclass
class Round:
    cluster: Cluster
    changes: ChangeSet
    """What has changed. The round widens it to the objects that this may concern."""
    operators: Operators
    known: Mapping[Probe[Any], Any]
    now: datetime
    outcome: Outcome = field(default_factory=Outcome)

    def run(self) -> Outcome:
        began = time.thread_time()
        self.changes = with_dependents(self.cluster, self.changes)
        pks, unfinished = self._rows_to_diagnose(), Diagnosis.objects.filter(cluster=self.cluster, is_final=False)
        candidates = (item for part in self.changes.filters() for item in unfinished.filter(part))
        stored = {item.uid: item for item in candidates if self.changes.covers(ObjectKey(item.namespace, item.uid))}
        fresh = [*self._addon_diagnoses()]
        for start in range(0, len(pks), _BATCH):
            batch = list(MirroredObject.objects.filter(pk__in=pks[start : start + _BATCH]))
            fresh += filter(None, map(self._diagnosis, self._facts(batch, stored)))
        different = [item for item in fresh if _content(item) != _content(stored.get(item.uid))]
        resolved = [stored[uid] for uid in stored.keys() - {item.uid for item in fresh}]
        if different or resolved:
            with transaction.atomic():
                Diagnosis.objects.filter(pk__in=[item.pk for item in resolved]).delete()
                Diagnosis.objects.bulk_create(
                    different, update_conflicts=True, unique_fields=["cluster", "uid"], update_fields=_CONTENT
                )
            self.outcome.changed["Diagnosis"].update(
                Change(item.namespace, (item.uid,)) for item in [*different, *resolved]
            )
        self.outcome.seconds = time.thread_time() - began
        return self.outcome

    def _rows_to_diagnose(self) -> list[int]:
        """The primary keys of the rows to diagnose. Of finished jobs only the failed are read, and each only once."""
        every = MirroredObject.objects.filter(cluster=self.cluster)
        closed = Diagnosis.objects.filter(cluster=self.cluster, uid=OuterRef("uid"), is_final=True)
        failed = self._among_changes(every.filter(~Exists(closed), kind=kinds.RAY_JOB.name, status="failed"))
        self.outcome.unsettled.update(failed.values())
        return [
            *self._among_changes(every.filter(kind__in=BY_KIND, status__in=_OPEN)),
            *self._among_changes(every.filter(kind=kinds.RAY_SERVICE.name, status="failed")),
            *list(failed)[:FAILED_AT_ONCE],
        ]

    def _among_changes(self, found: QuerySet[MirroredObject]) -> dict[int, ObjectKey]:
        """The changed rows' keys by primary key, newest first.

        Namespaces are filtered in Python, since SQL would scan all of their jobs.
        """
        if not self.changes.whole_namespaces:
            found = found.filter(uid__in=[key.uid for key in self.changes.objects])
        read = sorted(found.values_list("created_at", "pk", "namespace", "uid"), reverse=True)
        return {pk: key for _at, pk, namespace, uid in read if self.changes.covers(key := ObjectKey(namespace, uid))}

    @cached_property
    def _largest_batch_offer(self) -> Amounts:
        return largest_batch_offer(self.cluster)

    @cached_property
    def _has_gpu_nodes(self) -> bool | None:
        counts = list(rows(self.cluster, kinds.NODE.name).values_list(KT("summary__gpus"), flat=True))
        return any(str(count) != "0" for count in counts) if counts else None

    @cached_property
    def _has_pending_demands(self) -> bool:
        return any(isinstance(answer, Load) and answer.demands for answer in self.known.values())

    def _children(
        self, of_kinds: list[str], parents: Iterable[MirroredObject]
    ) -> defaultdict[str, list[MirroredObject]]:
        found = defaultdict(list)
        namespaces = {row.uid: row.namespace for row in parents}
        for row in MirroredObject.objects.filter(cluster=self.cluster, parent_uid__in=namespaces, kind__in=of_kinds):
            # Anything may name any owner, also from another namespace.
            if row.namespace == namespaces[row.parent_uid]:
                found[row.parent_uid].append(row)
        return found

    def _facts(self, batch: list[MirroredObject], stored: dict[str, Diagnosis]) -> list[Facts]:
        children = self._children([kinds.RAY_CLUSTER.name, kinds.JOB.name], batch)
        summaries = {row.uid: RaySummary.of(row) for row in batch}
        runs_on = {row.uid: summaries[row.uid].ray_cluster for row in batch if row.kind == kinds.RAY_JOB.name}
        in_namespaces = MirroredObject.objects.filter(
            cluster=self.cluster, namespace__in={row.namespace for row in batch}
        )
        targets = in_namespaces.filter(kind=kinds.RAY_CLUSTER.name, name__in=set(runs_on.values()))
        named = {(row.namespace, row.name): row for row in targets}
        owners = [*batch, *named.values(), *(row for found in children.values() for row in found)]
        pod_rows = self._children([kinds.POD.name], owners)
        event_rows = self._children(
            [kinds.EVENT.name], [*owners, *(row for found in pod_rows.values() for row in found)]
        )

        def events_of(objects: list[MirroredObject]) -> list[Event]:
            found = sorted((row for item in objects for row in event_rows[item.uid]), key=lambda row: row.name)
            return sorted(map(Event.of, found), key=lambda event: event.at)[::-1]

        pods = {uid: [Pod(row, events_of([row])) for row in found] for uid, found in pod_rows.items()}
        is_waiting = any(not pod.summary.node for found in pods.values() for pod in found)
        every, lent = [], self._largest_batch_offer if is_waiting else Amounts()
        for row in batch:
            target = named.get((row.namespace, runs_on.get(row.uid, "")))
            related = list({item.uid: item for item in [*children[row.uid], *filter(None, [target])]}.values())
            members, answers, before = [row, *related], ProbeAnswers(self.known), stored.get(row.uid)
            facts = Facts(
                row=row,
                now=self.now,
                related=related,
                pods=[pod for item in members for pod in pods.get(item.uid, [])],
                events=events_of(members),
                operator_errors=self.operators.errors_about(members),
                operator=self.operators.of(row.namespace, answers, self.now),
                largest_batch_offer=lent,
                has_gpu_nodes=self._has_gpu_nodes if is_waiting or self._has_pending_demands else None,
                answers=answers,
                earlier=[Cause.load(item) for item in before.causes] if before else [],
                edited=before is not None and before.edited_at != summaries[row.uid].edited_at,
            )
            every.append(facts)
        return every

    def _diagnosis(self, facts: Facts) -> Diagnosis | None:
        row = facts.row
        try:
            status, causes = observed_status(facts), diagnose(facts)
        except Exception as error:
            # One object of an unforeseen shape must not keep the others from their diagnosis.
            logger.exception("Could not diagnose %s in %s", row, row.namespace)
            status, causes = row.status, [Cause("unknown-failure", evidence=type(error).__name__)]
        # Not if the mirror has written the row since. Its next change brings another round.
        if status != row.status and MirroredObject.objects.filter(pk=row.pk, digest=row.digest).update(status=status):
            self.outcome.changed[row.kind].add(Change(row.namespace, (row.uid, row.parent_uid), "status"))
        self._record_probes(row, facts.answers)
        if causes or status in {"starting", "degraded", "deleting"} or not all(pod.ready for pod in facts.pods):
            self.outcome.unsettled.add(ObjectKey(row.namespace, row.uid))
        is_final = row.kind == kinds.RAY_JOB.name and status == "failed" and facts.answers.complete
        return self._stored(row, causes, Mask(item.body for item in facts.members), is_final) if causes else None

    def _addon_diagnoses(self) -> Iterable[Diagnosis]:
        controllers = MirroredObject.objects.filter(cluster=self.cluster, kind__in=[kind.name for kind in CONTROLLERS])
        if not controllers.filter(status="NotReady").exists():
            return
        for addon in CATALOG.values():
            state = AddonState(addon, self.cluster)
            if not any(row.status == "NotReady" for row in state.components):
                continue
            unready = [row for row in state.pods if _has_started_but_is_not_ready(row)][:_MOST_ADDON_PODS]
            chosen = [row.pk for row in unready if self.changes.covers(ObjectKey(row.namespace, row.uid))]
            for row in MirroredObject.objects.filter(pk__in=chosen):
                pod, answers = Pod(row), ProbeAnswers(self.known)
                node = rows(self.cluster, kinds.NODE.name).filter(name=pod.summary.node).first()
                causes = addon_causes(pod, node.labels.get("kubernetes.io/arch", "") if node else "", answers)
                self._record_probes(row, answers)
                if causes:
                    yield self._stored(row, causes, Mask([]), is_final=False)

    def _record_probes(self, row: MirroredObject, answers: ProbeAnswers) -> None:
        if answers.asked:
            self.outcome.asked[ObjectKey(row.namespace, row.uid)] = answers.asked

    def _stored(self, row: MirroredObject, causes: list[Cause], mask: Mask, is_final: bool) -> Diagnosis:
        return Diagnosis(
            cluster=self.cluster,
            uid=row.uid,
            namespace=row.namespace,
            causes=[cause.stored() for cause in causes],
            masked_causes=[mask.cause(cause).stored() for cause in causes],
            edited_at=RaySummary.of(row).edited_at,
            is_final=is_final,
        )


def _has_started_but_is_not_ready(pod: MirroredObject) -> bool:
    summary = PodSummary.of(pod)
    return bool(summary.started) and not summary.ready


def _content(diagnosis: Diagnosis | None) -> list[Any]:
    return [getattr(diagnosis, name, None) for name in _CONTENT]


def forget_deleted(cluster: Cluster) -> None:
    mirrored = MirroredObject.objects.filter(cluster=cluster, uid=OuterRef("uid"))
    Diagnosis.objects.filter(~Exists(mirrored), cluster=cluster).delete()


def without_healthy_pods(cluster: Cluster, pods: ChangeSet, unsettled: Set[ObjectKey]) -> ChangeSet:
    """Leaves out the Ray pods that were ready and still are. Each would have its whole Ray cluster read for nothing.

    A Ray cluster with a pod that is not ready is unsettled, so the pods of any other were all ready.
    """
    # A pod that has gone is known only by its parent's key, which must then stay.
    keys = {key for key in pods.objects if key.namespace not in pods.created_or_deleted_in}
    if not keys:
        return pods
    found = rows(cluster, kinds.POD.name).filter(uid__in=[key.uid for key in keys])
    healthy, others = set[ObjectKey](), set[ObjectKey]()
    for namespace, uid, parent, status, role, stored in found.values_list(
        "namespace", "uid", "parent_uid", "status", label(NODE_TYPE_LABEL), "summary"
    ):
        summary, owner = PodSummary.read(stored), ObjectKey(namespace, parent)
        is_well = (
            status == "Running" and summary.ready and not (summary.restarts or PodColocation.read(stored).eviction)
        )
        (healthy if role and is_well and owner not in unsettled else others).update({ObjectKey(namespace, uid), owner})
    return replace(pods, objects=pods.objects - (healthy - others))


def with_dependents(cluster: Cluster, changes: ChangeSet) -> ChangeSet:
    """Adds the owners of what has changed, and the jobs that name a Ray cluster among them."""
    if None in changes.whole_namespaces:
        return changes
    found, latest, ray_clusters = set(changes.objects), changes.objects, set()
    for _generation in range(_GENERATIONS):
        changed = MirroredObject.objects.filter(cluster=cluster, uid__in=[key.uid for key in latest])
        read = list(changed.values_list("kind", "namespace", "name", "parent_uid"))
        ray_clusters |= {(namespace, name) for kind, namespace, name, _parent in read if kind == kinds.RAY_CLUSTER.name}
        latest = {ObjectKey(namespace, parent) for _kind, namespace, _name, parent in read if parent} - found
        found |= latest
    if ray_clusters:
        jobs = rows(cluster, kinds.RAY_JOB.name).filter(status__in=_OPEN)
        named = jobs.values_list("uid", "namespace", KT("summary__ray_cluster"))
        found.update(
            ObjectKey(namespace, uid) for uid, namespace, name in named if (namespace, str(name)) in ray_clusters
        )
    return ChangeSet(changes.whole_namespaces, found)
