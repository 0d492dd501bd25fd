"""Planning an apply for the objects that live in the cluster. It changes nothing."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, has_error
from console.core.names import SUBDOMAIN
from console.core.problems import Stale, asking_cluster
from console.kube import kinds
from console.kube.nested import mapping_at, put
from console.kube.objects import Object, dig, pick
from console.mirror.queries import rows, wait_for_mirror
from console.operations.models import Operation
from ray_mgmt.apply import consequences
from ray_mgmt.apply.diffs import Action, Change, change_between
from ray_mgmt.apply.documents import repeated
from ray_mgmt.apply.last_applied import as_written, last_applied, record_of, with_record
from ray_mgmt.apply.three_way import three_way_merge
from ray_mgmt.changes import editing, updating
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.kueue import QUEUE_NAME_LABEL, is_in_queue
from ray_mgmt.core.kueue_setup import queue_name
from ray_mgmt.core.manifests import Manifest, split_others
from ray_mgmt.core.worker_groups import cluster_spec, groups_by_name, is_autoscaled
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.defaults.queries import defaults_of
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.image_mirror import OPT_OUT_ANNOTATION
from ray_mgmt.preflight.other_kinds import ALREADY_THERE
from ray_mgmt.preflight.privileges import privileged_fields
from ray_mgmt.preflight.run import Checked, preflight

Start = Callable[[], Operation]
"""Starts one operation. It asks no cluster, so it can run in a transaction."""

_MISSING = "reference-missing"


@dataclass(frozen=True)
class Existing:
    manifest: Manifest
    live: Object = field(repr=False)
    written: Object = field(repr=False)
    merged: Manifest | None = field(repr=False)
    """The live object with the manifest's changes. None if there are none."""


@dataclass
class ObjectsPlan:
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    """In the order in which they must run."""


class ObjectPlanner:
    """Reads the live objects of one file's manifests, which must all be in `namespace`."""

    def __init__(self, access: Access, cluster: Cluster, namespace: str, manifests: list[Manifest]) -> None:
        self.access, self.cluster, self.namespace = access, cluster, namespace
        self._plan, self._new, self._existing = ObjectsPlan(), list[Manifest](), list[Existing]()
        manifests, self._others = split_others(manifests)
        with asking_cluster(), client_for(cluster) as client:
            for index, manifest in enumerate(manifests):
                is_named = SUBDOMAIN.match(manifest.name)
                if str(manifest) in map(str, manifests[:index]):
                    self._plan.findings.append(repeated(manifest))
                elif not (live := client.find(manifest.kind, namespace, manifest.name) if is_named else None):
                    self._plan.findings += consequences.check_name(manifest)
                    self._new.append(manifest)
                elif refusal := consequences.refusal_to_touch(manifest, live):
                    self._plan.findings.append(refusal)
                else:
                    self._existing.append(self._merge(manifest, live))
        # The ConfigMaps, Secrets, claims and Services that change, as they will be.
        self._updated = [item.merged for item in self._existing if item.merged and not _is_ray(item.merged)]

    def plan(self) -> ObjectsPlan:
        """Orders the changes: what pods mount before the pods, and a cluster's edit before a job that runs on it."""
        plan, checked = self._plan, self._check_new()
        new_rays, new_others = ([item for item in checked.manifests if _is_ray(item) is ray] for ray in (True, False))
        accounts = [item for item in new_others if item.kind == kinds.SERVICE_ACCOUNT]
        updates: list[Start] = []
        edits: list[Start] = []
        for item in self._existing:
            if _is_ray(item.manifest):
                edits += self._plan_update(item, [*accounts, *filter(_is_not_ray, self._new), *self._updated])
            else:
                updates += self._plan_update(item, new_rays if item.manifest.kind == kinds.SERVICE else [])
        has_edit = any(item.merged and _is_ray(item.merged) for item in self._existing)
        first, last = (new_others, new_rays) if has_edit else ([], checked.manifests)
        plan.starts = [*updates, *self._creation(checked, first), *edits, *self._creation(checked, last)]
        return plan

    @property
    def brings_namespace(self) -> bool:
        return any((item.kind, item.name) == (kinds.NAMESPACE, self.namespace) for item in self._others)

    def check_later(self, manifests: list[Manifest]) -> list[Finding]:
        """Pre-flight for objects that will be created after the apply, and so may use what it brings."""
        text = json.dumps([item.obj for item in manifests])
        used = [item for item in self._new if item.kind != kinds.RAY_JOB and json.dumps(item.name) in text]
        used += self._others
        findings = self._preflight([*used, *manifests]).findings
        return [item for item in findings if item.object not in map(str, used)]

    def _check_new(self) -> Checked:
        if not self._new and not self._others:
            return Checked(self.namespace, [], [], Role.DEVELOPER)
        recorded = [replace(item, obj=with_record(item.obj, as_written(item))) for item in self._new]
        checked = self._preflight([*self._others, *recorded])
        self._plan.findings += checked.findings
        if not has_error(checked.findings):
            sent = {str(item): item.obj for item in checked.manifests}
            self._plan.changes += [change_between(None, clean_manifest(sent[str(item)])) for item in self._new]
            self._plan.changes += self._changes_of_others(checked)
        return checked

    def _changes_of_others(self, checked: Checked) -> Iterator[Change]:
        """The changes for kinds that a developer may not create. A skipped object gets a finding and no change."""
        for item in split_others(checked.manifests)[1]:
            yield change_between(None, item.obj | {"metadata": item.obj["metadata"] | {"namespace": self.namespace}})
        there = {finding.object for finding in checked.findings if finding.code == ALREADY_THERE}
        for item in {str(item): item for item in self._others if str(item) in there}.values():
            yield Change(item.kind.name, self.namespace, item.name, Action.UNCHANGED)

    def _preflight(self, new: list[Manifest]) -> Checked:
        checked = check_new(self.access, self.cluster, new, self.namespace)
        data = [item for item in self._updated if item.kind in (kinds.CONFIG_MAP, kinds.SECRET)]
        if not data or not any(map(_is_ray, new)):
            return checked
        # That check used the live ConfigMaps and Secrets, so references are checked again against the updated ones.
        kept = [item for item in checked.findings if item.code != _MISSING]
        again = preflight(self.access, self.cluster, [*data, *checked.manifests], self.namespace, editing=True)
        # An error also ends pre-flight early, so then the checks that it left out are needed too.
        was_cut_short = has_error(checked.findings) and not has_error(kept)
        return replace(
            checked, findings=kept + [item for item in again.findings if was_cut_short or item.code == _MISSING]
        )

    def _creation(self, checked: Checked, manifests: list[Manifest]) -> Iterator[Start]:
        if manifests:
            findings = [item for item in checked.findings if item.object in ("", *map(str, manifests))]
            yield partial(create, self.access, self.cluster, replace(checked, manifests=manifests, findings=findings))

    def _merge(self, manifest: Manifest, live: Object) -> Existing:
        written, last, present = as_written(manifest), last_applied(live), clean_manifest(live)
        stated = _without_controlled_fields(written, last, live)
        is_done = manifest.kind == kinds.RAY_JOB and updating.has_begun(live) and last == written
        merged = present if is_done else three_way_merge(present, last, stated)
        if merged != present and _is_ray(manifest):
            # The difference may be only what the console rewrote when it created the object.
            created = check_new(Access.system("apply"), self.cluster, [manifest], self.namespace).manifests[-1]
            merged = three_way_merge(present, last, stated, clean_manifest(created.obj))
        if merged == present:
            return Existing(manifest, live, written, None)
        merged = copy.deepcopy(merged)
        if is_in_queue(live) and manifest.kind != kinds.RAY_JOB and cluster_spec(written).get("suspend"):
            # `suspend: true` in the file is consent to Kueue stopping it for this edit.
            cluster_spec(merged)["suspend"] = True
        if opt_out := pick(mapping_at(manifest.obj, "metadata", "annotations"), OPT_OUT_ANNOTATION):
            put(merged, ("metadata", "annotations"), mapping_at(merged, "metadata", "annotations") | opt_out)
        return Existing(manifest, live, written, replace(editing.as_manifest(merged), document=manifest.document))

    def _plan_update(self, item: Existing, beside: Sequence[Manifest]) -> list[Start]:
        plan, manifest = self._plan, item.manifest
        identity = manifest.kind.name, self.namespace, manifest.name
        plan.findings += consequences.check_creation_only(manifest, item.live)
        if item.merged:
            review = self._review_edit if manifest.kind in (kinds.RAY_CLUSTER, kinds.RAY_SERVICE) else self._review
            findings, diff, start = review(item, item.merged, beside)
            plan.findings += [_located(finding, manifest) for finding in findings]
            if diff or has_error(findings):
                plan.changes.append(Change(*identity, Action.UPDATED, diff))
                plan.findings += consequences.check_first_apply(manifest, item.live) if diff else []
                return [start] if start else []
        plan.changes.append(Change(*identity, Action.UNCHANGED))
        if last_applied(item.live) == record_of(item.written) or not self._may_edit(item.live):
            return []
        note = updating.Update(item.live, wanted=with_record({}, item.written))
        return [partial(updating.update, self.access, self.cluster, note)]

    def _may_edit(self, live: Object) -> bool:
        """Whether the caller may write the last-applied record.

        It decides what a later apply removes, so it takes the same role as an edit.
        """
        if self.access.can(Role.OPERATOR, self.cluster):
            return True
        accounts = defaults_of(self.cluster, self.namespace).service_accounts
        return not privileged_fields([editing.as_manifest(live)], accounts)

    def _review_edit(
        self, item: Existing, merged: Manifest, beside: Sequence[Manifest]
    ) -> tuple[list[Finding], list[str], Start | None]:
        uid = item.live["metadata"]["uid"]
        wait_for_mirror(rows(self.cluster, merged.kind.name).filter(uid=uid).exists)
        ray = RayObject.find(self.access, self.cluster, BY_KIND[merged.kind.name], self.namespace, merged.name)
        if ray.row.uid != uid:
            raise Stale
        review = editing.review(ray, item.live, merged, beside)
        if review.params is None:
            return review.findings, [], None
        review.params["wanted"] = with_record(review.params["wanted"], item.written)
        return review.findings, review.diff, partial(editing.apply, ray, review)

    def _review(
        self, item: Existing, merged: Manifest, beside: Sequence[Manifest]
    ) -> tuple[list[Finding], list[str], Start | None]:
        if merged.kind == kinds.RAY_JOB and (refusal := consequences.refusal_to_change_job(merged, item.live)):
            return [refusal], [], None
        review = updating.review(self.access, self.cluster, item.live, merged, beside)
        if review.result is None:
            return review.findings, [], None
        diff = change_between(clean_manifest(item.live), clean_manifest(review.result)).diff
        findings = [*review.findings, *consequences.check_running_pods(self.cluster, merged, item.live, review.result)]
        review = replace(review, wanted=with_record(review.wanted, item.written))
        return findings, diff, partial(updating.update, self.access, self.cluster, review)


def _is_ray(manifest: Manifest) -> bool:
    return manifest.kind.name in BY_KIND


def _is_not_ray(manifest: Manifest) -> bool:
    return not _is_ray(manifest)


def _without_controlled_fields(written: Object, last: Object | None, live: Object) -> Object:
    """A copy with the live values of what the autoscaler and Kueue set, so that an unchanged file undoes nothing."""
    stated = copy.deepcopy(written)
    if live["kind"] == kinds.RAY_CLUSTER.name and is_autoscaled(live) and is_autoscaled(stated):
        running, earlier = groups_by_name(live), groups_by_name(last or written)
        for name, group in groups_by_name(stated).items():
            if name in running and group.get("replicas") == dig(earlier, name, "replicas"):
                group["replicas"] = running[name].get("replicas")
    if is_in_queue(live):
        present = clean_manifest(live)
        for target, source in (
            (mapping_at(stated, "spec"), present["spec"]),
            (cluster_spec(stated), cluster_spec(present)),
        ):
            target["suspend"] = source.get("suspend")
        # A clean manifest leaves out the default queue.
        if queue_name(stated) == queue_name(live) != queue_name(present):
            put(stated, ("metadata", "labels", QUEUE_NAME_LABEL), None)
    return stated


def _located(finding: Finding, manifest: Manifest) -> Finding:
    """Points an edit's finding at its line in the file.

    Its patch is dropped, since it was made for the merged object.
    """
    if finding.object not in ("", str(manifest)):
        return finding
    return replace(finding, object=str(manifest), line=manifest.document.line_of(finding.field), patch=[])
