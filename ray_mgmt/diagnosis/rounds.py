"""One look at the mirror: gather the facts for all open objects, apply the rules, and store what has changed."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.fields.json import KT

from addons.catalog import CATALOG
from addons.releases.status import AddonState
from colocation.core.amounts import Amounts
from colocation.core.nodes import most_lent
from console.clusters.models import Cluster
from console.kube.kinds import EVENT, JOB, NODE, POD, RAY_CLUSTER, RAY_JOB, RAY_SERVICE
from console.mirror.changes import Change, ChangeSet, ObjectKey
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import Answers, Event, Facts, Pod
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.operator_rules import addon_causes
from ray_mgmt.diagnosis.operators import Operators
from ray_mgmt.diagnosis.probes import Probe
from ray_mgmt.diagnosis.rules import diagnose, honest_status

logger = logging.getLogger(__name__)

FAILED_AT_ONCE = 25
_IN_MEMORY = 100
_MOST_ADDON_PODS = 3


@dataclass
class Outcome:
    asked: dict[ObjectKey, set[Probe[Any]]] = field(default_factory=dict)
    changed: defaultdict[str, set[Change]] = field(default_factory=lambda: defaultdict(set))
    """By the subject of the hint."""
    unsettled: set[ObjectKey] = field(default_factory=set)
    """Where time alone may change a diagnosis."""
    seconds: float = 0
    """Of the processor."""


@dataclass
class Round:
    cluster: Cluster
    scope: ChangeSet
    """What has changed. The round widens it to the objects that this may concern."""
    operators: Operators
    known: Mapping[Probe[Any], Any]
    now: datetime
    outcome: Outcome = field(default_factory=Outcome)

    def run(self) -> Outcome:
        began = time.thread_time()
        self.scope = with_dependents(self.cluster, self.scope)
        keys, unfinished = self._subjects(), Diagnosis.objects.filter(cluster=self.cluster, is_final=False)
        nearby = (item for part in self.scope.parts() for item in unfinished.filter(part))
        stored = {item.uid: item for item in nearby if self.scope.covers(ObjectKey(item.namespace, item.uid))}
        made = [*self._addon_diagnoses()]
        for start in range(0, len(keys), _IN_MEMORY):
            subjects = list(MirroredObject.objects.filter(pk__in=keys[start : start + _IN_MEMORY]))
            made += filter(None, map(self._diagnosis, self._facts(subjects, stored)))
        news = [item for item in made if _content(item) != _content(stored.get(item.uid))]
        over = [stored[uid] for uid in stored.keys() - {item.uid for item in made}]
        if news or over:
            with transaction.atomic():
                Diagnosis.objects.filter(pk__in=[item.pk for item in over]).delete()
                Diagnosis.objects.bulk_create(
                    news, update_conflicts=True, unique_fields=["cluster", "uid"], update_fields=_CONTENT
                )
            self.outcome.changed["Diagnosis"].update(Change(item.namespace, (item.uid,)) for item in [*news, *over])
        self.outcome.seconds = time.thread_time() - began
        return self.outcome

    def _subjects(self) -> list[int]:
        """Finished jobs cost nothing: the index on the status passes over all but the failed, which are read once."""
        every = MirroredObject.objects.filter(cluster=self.cluster)
        closed = Diagnosis.objects.filter(cluster=self.cluster, uid=OuterRef("uid"), is_final=True)
        failed = self._in_scope(every.filter(~Exists(closed), kind=RAY_JOB.name, status="failed"))
        self.outcome.unsettled.update(failed.values())
        return [
            *self._in_scope(every.filter(kind__in=BY_KIND, status__in=OPEN)),
            *self._in_scope(every.filter(kind=RAY_SERVICE.name, status="failed")),
            *list(failed)[:FAILED_AT_ONCE],
        ]

    def _in_scope(self, found: QuerySet[MirroredObject]) -> dict[int, ObjectKey]:
        """By key, newest first. Picked here, or the database would rather walk through a namespace's every job."""
        read = sorted(found.values_list("created_at", "pk", "namespace", "uid"), reverse=True)
        return {
            key: object_key
            for _at, key, namespace, uid in read
            if self.scope.covers(object_key := ObjectKey(namespace, uid))
        }

    @cached_property
    def _most_lent(self) -> Amounts:
        return most_lent(self.cluster)

    def _children(self, kinds: list[str], parents: Iterable[MirroredObject]) -> defaultdict[str, list[MirroredObject]]:
        found = defaultdict(list)
        namespaces = {row.uid: row.namespace for row in parents}
        for row in MirroredObject.objects.filter(cluster=self.cluster, parent_uid__in=namespaces, kind__in=kinds):
            # Anything may name any owner, also from another namespace.
            if row.namespace == namespaces[row.parent_uid]:
                found[row.parent_uid].append(row)
        return found

    def _facts(self, subjects: list[MirroredObject], stored: dict[str, Diagnosis]) -> list[Facts]:
        children = self._children([RAY_CLUSTER.name, JOB.name], subjects)
        names = {row.summary.get("ray_cluster") for row in subjects if row.kind == RAY_JOB.name}
        nearby = MirroredObject.objects.filter(cluster=self.cluster, namespace__in={row.namespace for row in subjects})
        targets = nearby.filter(kind=RAY_CLUSTER.name, name__in=names)
        named = {(row.namespace, row.name): row for row in targets}
        owners = [*subjects, *named.values(), *(row for found in children.values() for row in found)]
        pod_rows = self._children([POD.name], owners)
        event_rows = self._children([EVENT.name], [*owners, *(row for found in pod_rows.values() for row in found)])

        def events_of(objects: list[MirroredObject]) -> list[Event]:
            found = sorted((row for item in objects for row in event_rows[item.uid]), key=lambda row: row.name)
            return sorted(map(Event.of, found), key=lambda event: event.at)[::-1]

        pods = {uid: [Pod(row, events_of([row])) for row in found] for uid, found in pod_rows.items()}
        is_waiting = any(not pod.row.summary.get("node") for found in pods.values() for pod in found)
        every, lent = [], self._most_lent if is_waiting else Amounts()
        for row in subjects:
            target = named.get((row.namespace, row.summary.get("ray_cluster"))) if row.kind == RAY_JOB.name else None
            relatives = list({item.uid: item for item in [*children[row.uid], *filter(None, [target])]}.values())
            members, answers, before = [row, *relatives], Answers(self.known), stored.get(row.uid)
            facts = Facts(
                row=row,
                now=self.now,
                relatives=relatives,
                pods=[pod for item in members for pod in pods.get(item.uid, [])],
                events=events_of(members),
                complaints=self.operators.complaints_about(members),
                operator=self.operators.of(row.namespace, answers, self.now),
                most_lent=lent,
                answers=answers,
                earlier=[Cause.load(item) for item in before.causes] if before else [],
                edited=before is not None and before.edited_at != row.summary.get("edited_at", ""),
            )
            every.append(facts)
        return every

    def _diagnosis(self, facts: Facts) -> Diagnosis | None:
        row = facts.row
        try:
            status, causes = honest_status(facts), diagnose(facts)
        except Exception as error:
            # One object of an unforeseen shape must not keep the others from their diagnosis.
            logger.exception("Could not diagnose %s in %s", row, row.namespace)
            status, causes = row.status, [Cause("unknown-failure", evidence=type(error).__name__)]
        # Not if the mirror has written the row since. Its next change brings another round.
        if status != row.status and MirroredObject.objects.filter(pk=row.pk, digest=row.digest).update(status=status):
            self.outcome.changed[row.kind].add(Change(row.namespace, (row.uid, row.parent_uid), "status"))
        self._note_questions(row, facts.answers)
        if causes or status in {"starting", "degraded", "deleting"} or not all(pod.ready for pod in facts.pods):
            self.outcome.unsettled.add(ObjectKey(row.namespace, row.uid))
        is_final = row.kind == RAY_JOB.name and status == "failed" and facts.answers.complete
        return self._stored(row, causes, Mask(item.body for item in facts.members), is_final) if causes else None

    def _addon_diagnoses(self) -> Iterable[Diagnosis]:
        for addon in CATALOG.values():
            state = AddonState(addon, self.cluster)
            if not any(row.status == "NotReady" for row in state.components):
                continue
            unwell = [row for row in state.pods if row.summary["started"] and not row.summary["ready"]]
            chosen = [
                row.pk for row in unwell[:_MOST_ADDON_PODS] if self.scope.covers(ObjectKey(row.namespace, row.uid))
            ]
            for row in MirroredObject.objects.filter(pk__in=chosen):
                node, answers = (
                    rows(self.cluster, NODE.name).filter(name=row.summary["node"]).first(),
                    Answers(self.known),
                )
                causes = addon_causes(Pod(row), node.labels.get("kubernetes.io/arch", "") if node else "", answers)
                self._note_questions(row, answers)
                if causes:
                    yield self._stored(row, causes, Mask([]), is_final=False)

    def _note_questions(self, row: MirroredObject, answers: Answers) -> None:
        if answers.asked:
            self.outcome.asked[ObjectKey(row.namespace, row.uid)] = answers.asked

    def _stored(self, row: MirroredObject, causes: list[Cause], mask: Mask, is_final: bool) -> Diagnosis:
        return Diagnosis(
            cluster=self.cluster,
            uid=row.uid,
            namespace=row.namespace,
            causes=[cause.stored() for cause in causes],
            masked_causes=[mask.cause(cause).stored() for cause in causes],
            edited_at=row.summary.get("edited_at", ""),
            is_final=is_final,
        )


_CONTENT = ["causes", "masked_causes", "edited_at", "is_final"]


def _content(diagnosis: Diagnosis | None) -> list[Any]:
    return [getattr(diagnosis, name, None) for name in _CONTENT]


def forget_deleted(cluster: Cluster) -> None:
    mirrored = MirroredObject.objects.filter(cluster=cluster, uid=OuterRef("uid"))
    Diagnosis.objects.filter(~Exists(mirrored), cluster=cluster).delete()


OPEN = ["starting", "running", "ready", "degraded", "deleting"]
# A pod, its Ray cluster or submitter, and their job or service.
_GENERATIONS = 3


def with_dependents(cluster: Cluster, scope: ChangeSet) -> ChangeSet:
    """Adds the owners of what has changed, and the jobs that name a Ray cluster among them."""
    if None in scope.whole:
        return scope
    found, latest, ray_clusters = set(scope.objects), scope.objects, set()
    for _generation in range(_GENERATIONS):
        changed = MirroredObject.objects.filter(cluster=cluster, uid__in=[object_key.uid for object_key in latest])
        read = list(changed.values_list("kind", "namespace", "name", "parent_uid"))
        ray_clusters |= {(namespace, name) for kind, namespace, name, _parent in read if kind == RAY_CLUSTER.name}
        latest = {ObjectKey(namespace, parent) for _kind, namespace, _name, parent in read if parent} - found
        found |= latest
    if ray_clusters:
        jobs = rows(cluster, RAY_JOB.name).filter(status__in=OPEN)
        named = jobs.values_list("uid", "namespace", KT("summary__ray_cluster"))
        found.update(
            ObjectKey(namespace, uid) for uid, namespace, name in named if (namespace, str(name)) in ray_clusters
        )
    return ChangeSet(scope.whole, found)
