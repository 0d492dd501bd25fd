"""A draft: the manifests of a new Ray object, which the form, the API and templates read and change as values."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from django.utils.functional import cached_property

from console.core.documents import Document, write_documents
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube import kinds
from console.kube.nested import put, text_at
from console.kube.objects import Object, merged
from ray_mgmt.core.manifests import Manifest, manifests_of, read_manifests
from ray_mgmt.core.workloads import BY_KIND, Workload
from ray_mgmt.create.drafts import jobs, services
from ray_mgmt.create.drafts.clusters import read_ray_cluster, write_ray_cluster
from ray_mgmt.create.drafts.edit import ClusterFacts, Edit, Values
from ray_mgmt.create.drafts.groups import NEW_GROUP, Start, new_cluster_spec
from ray_mgmt.create.drafts.scripts import SCRIPT_NAME


@dataclass(frozen=True)
class _Shape:
    new: Callable[[Start], Object]
    read: Callable[[Object, list[Object], Start], Values]
    write: Callable[[Object, list[Object], Edit, ClusterFacts], None]
    require: Callable[[Values, Object], None] = lambda values, obj: None


_CODE = ("upload", "script", "code_url")
_SHAPES = {
    kinds.RAY_CLUSTER.name: _Shape(new_cluster_spec, read_ray_cluster, write_ray_cluster),
    kinds.RAY_JOB.name: _Shape(jobs.new_job, jobs.read_job, jobs.write_job, jobs.require_job),
    kinds.RAY_SERVICE.name: _Shape(
        services.new_service,
        lambda obj, others, start: services.read_service(obj, others),
        services.write_service,
        services.require_service,
    ),
}


@dataclass(frozen=True)
class Draft:
    main: Object
    """The Ray object that the form shows."""
    others: list[Object]
    start: Start = field(default_factory=Start, compare=False)
    """For what the manifests leave open, such as the cluster that a job would get if it moved to one of its own."""

    @classmethod
    def new(cls, workload: Workload, start: Start | None = None) -> Self:
        kind, start = workload.kind, start or Start()
        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "", "namespace": "default"}}
        return cls({**head, "spec": _SHAPES[kind.name].new(start)}, [], start)

    @classmethod
    def of(cls, objects: list[Object], preferred: Workload | None = None) -> Self:
        rays = [obj for obj in objects if obj["kind"] in BY_KIND]
        if not rays:
            raise refusal("manifests", _("There is no RayCluster, RayJob or RayService here."), "no-ray-object")
        main = ([obj for obj in rays if BY_KIND[obj["kind"]] is preferred] or rays)[-1]
        return cls(main, [obj for obj in objects if obj is not main])

    @classmethod
    def read(cls, text: str, preferred: Workload | None = None) -> Self:
        return cls.of([manifest.obj for manifest in read_manifests(text)], preferred)

    @property
    def workload(self) -> Workload:
        return BY_KIND[self.main["kind"]]

    @property
    def objects(self) -> list[Object]:
        return [*self.others, self.main]

    @property
    def unshown(self) -> list[Object]:
        """The other objects, except the script's ConfigMap, which is a field of the form."""
        return [obj for obj in self.others if obj.get("data") != {SCRIPT_NAME: self.values.get("script")}]

    @property
    def text(self) -> str:
        return write_documents(*self.objects)

    def manifests(self) -> list[Manifest]:
        return manifests_of([Document(obj) for obj in self.objects])

    @cached_property
    def values(self) -> Values:
        names = {name: text_at(self.main, "metadata", name) for name in ("name", "namespace")}
        return names | _SHAPES[self.main["kind"]].read(self.main, self.others, self.start)

    def changed(self, changes: Mapping[str, Any], facts: ClusterFacts) -> "Draft":
        """Raises Refused, with findings at the form's fields. What `changes` leaves out stays as it is."""
        edit = Edit(self.values, self._after(changes))
        main, others = copy.deepcopy((self.main, self.others))
        if edit.changes("name"):
            main["metadata"]["name"] = edit["name"]
        _SHAPES[main["kind"]].write(main, others, edit, facts)
        for obj in (main, *others):
            if edit.changes("namespace") or obj not in self.objects:
                put(obj["metadata"], "namespace", edit["namespace"])
        return replace(self, main=main, others=others)

    def placed(self, namespace: str) -> "Draft":
        """A copy with every object in this namespace."""
        main, *others = (merged(obj, {"metadata": {"namespace": namespace}}) for obj in (self.main, *self.others))
        return replace(self, main=main, others=others)

    def starting_from(self, start: Start) -> "Draft":
        return replace(self, start=start)

    def require_complete(self) -> None:
        """Raises Refused if a required value is missing. Only a draft that is to be created needs them all."""
        if not self.values["name"]:
            raise refusal("name", _("Give it a name."), "required")
        _SHAPES[self.main["kind"]].require(self.values, self.main)

    def _after(self, changes: Mapping[str, Any]) -> Values:
        after = self.values | dict(changes)
        if "/" in changes.get("ray_cluster", ""):
            after["namespace"], after["ray_cluster"] = changes["ray_cluster"].split("/")
        # A commit describes the code that it was given with.
        if "git_commit" in self.values and any(after[name] != self.values[name] for name in _CODE):
            after["git_commit"] = changes.get("git_commit", "")
        if "worker_groups" in changes:
            after["worker_groups"] = [self._group(group) for group in changes["worker_groups"]]
        return after

    def _group(self, changes: Values) -> Values:
        """A worker group's values after the changes. Without an `origin`, they apply to the group of the same name."""
        stored = self.values["worker_groups"]
        same_name = (group["origin"] for group in stored if group["name"] == changes.get("name", NEW_GROUP["name"]))
        origin = changes.get("origin", next(same_name, None))
        return {**(NEW_GROUP if origin is None else stored[origin]), **changes, "origin": origin}
