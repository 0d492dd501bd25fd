"""Creating, changing and deleting one object, as an operator. A change is made only to what was reviewed."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from addons.planning.diffs import diff
from colocation.core import kinds, reclaimed
from colocation.core.proposals import Preview, Proposal, refuse_errors
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Missing, Refused, asking_cluster
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.kinds import Kind
from console.kube.nested import made_at
from console.kube.objects import Object, dig, digest_of
from console.mirror.queries import rows, wait_for_mirror
from console.mirror.registry import WATCHED
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Params, Procedure, Step
from console.operations.run import Run, StepFailed

_TRIES = 5

Edit = Callable[[Object], Sequence[Finding] | None]
"""Alters a part of an object in place, and may say something about the result."""


class TargetParams(TypedDict):
    kind: Object
    """The fields of a `Kind`."""
    namespace: str
    name: str
    part: list[str]


class WriteParams(TargetParams):
    base: str
    """The revision that was reviewed."""
    content: Object


class DeleteParams(TargetParams):
    uid: str


@dataclass(frozen=True)
class Target:
    """An object, and the path of the part of it that is edited."""

    kind: Kind
    namespace: str
    name: str
    part: tuple[str, ...] = ("spec",)

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"

    def find(self, client: Client) -> Object | None:
        return client.find(self.kind, self.namespace, self.name)

    def revision(self, live: Object | None) -> str:
        return digest_of([live["metadata"]["uid"], dig(live, *self.part)]) if live else ""

    def write(self, client: Client, live: Object | None, content: Object, *, dry_run: bool = False) -> Object:
        metadata = {"name": self.name} | ({"namespace": self.namespace} if self.namespace else {})
        obj = copy.deepcopy(live) or {"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": metadata}
        made_at(obj, *self.part[:-1])[self.part[-1]] = content
        return (client.replace if live else client.create)(self.kind, obj, dry_run=dry_run)

    def dry_run_write(self, client: Client, live: Object | None, content: Object) -> Object:
        """The part as the cluster would hold it."""
        # Koordinator's webhook remembers a quota from a dry run, and then refuses the real one as a duplicate.
        if self.kind == kinds.QUOTA:
            return content
        return dict(dig(self.write(client, live, content, dry_run=True), *self.part, default={}))


def propose(
    access: Access,
    cluster: Cluster,
    target: Target,
    edit: Edit,
    *,
    link: str,
    audited: Object,
    exists: bool | None = None,
) -> Proposal:
    """`exists` insists that the object is there already, or that it is not."""
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        for attempt in range(1, _TRIES + 1):
            live = _as_expected(target, target.find(client), exists)
            content = copy.deepcopy(dig(live, *target.part, default={}))
            refuse_errors(findings := list(edit(content) or []))
            try:
                after = target.dry_run_write(client, live, content)
                break
            except ApiError as error:
                if error.status != 409 or attempt == _TRIES:
                    raise refusal_of(error) from error
    params: WriteParams = {**_params(target), "base": target.revision(live), "content": after}
    title = (_("Change %(object)s") if live else _("Create %(object)s")) % {"object": target}
    return Proposal(
        Preview(findings, diff(dig(live, *target.part), after)),
        lambda: _start(access, cluster, WRITE, target, title=title, params=params, link=link, after=audited),
    )


def delete(access: Access, cluster: Cluster, target: Target, *, link: str) -> Operation:
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        live = _as_expected(target, target.find(client), exists=True)
    params: DeleteParams = {**_params(target), "uid": dig(live, "metadata", "uid")}
    title = _("Delete %(object)s") % {"object": target}
    return _start(access, cluster, DELETE, target, title=title, params=params, link=link, before=dig(live, "spec"))


def refusal_of(error: ApiError) -> Exception:
    """The exception for a failed dry run: the user's input is blamed, unless it is an outage or our own RBAC."""
    if error.is_transient or error.status == 401 or "cannot " in str(error).partition("User ")[2]:
        return ApiError(error.status, {"message": str(error)})
    if error.status == 404:
        return Conflict(_("The cluster does not know this kind of object. Is Koordinator installed?"))
    return Refused([Finding(code="refused-by-cluster", message=str(error)[:1000])])


def _as_expected(target: Target, live: Object | None, exists: bool | None) -> Object | None:
    if exists and live is None:
        raise Missing(_("There is no %(object)s. It may have been deleted.") % {"object": target})
    if exists is False and live:
        message = _("There is already a %(object)s.") % {"object": target}
        raise Refused([Finding(code="name-taken", field="name", message=message)])
    return live


def _params(target: Target) -> TargetParams:
    return {"kind": vars(target.kind), "namespace": target.namespace, "name": target.name, "part": list(target.part)}


def _target(run: Run[TargetParams]) -> Target:
    return Target(Kind(**run.params["kind"]), run.params["namespace"], run.params["name"], tuple(run.params["part"]))


def _start(
    access: Access, cluster: Cluster, procedure: Procedure[Params], target: Target, *, params: Params, **details: Any
) -> Operation:
    name = f"{target.namespace}/{target.kind.name}/{target.name}".removeprefix("/")
    return start(
        access,
        procedure,
        cluster,
        role=Role.OPERATOR,
        namespace=target.namespace,
        target=name,
        params=params,
        **details,
    )


def _write(run: Run[WriteParams]) -> None:
    target, content = _target(run), run.params["content"]
    reclaimed.prepare_for(run, [content])
    seen = _as_mirrored(run, target)
    for attempt in range(1, _TRIES + 1):
        if dig(live := target.find(run.client), *target.part) == content:
            break
        if target.revision(live) != run.params["base"]:
            raise StepFailed(_("Someone has changed it since the edit was reviewed. Edit it again."))
        try:
            target.write(run.client, live, content)
        except ApiError as error:
            # Its status has moved on.
            if error.status != 409 or attempt == _TRIES:
                raise
        else:
            wait_for_mirror(lambda: target.kind.name not in WATCHED or _as_mirrored(run, target) != seen)
            break
    run.say(_("%(object)s is saved.") % {"object": target})


def _delete(run: Run[DeleteParams]) -> None:
    target = _target(run)
    run.client.delete(target.kind, target.namespace, target.name, uid=run.params["uid"])
    wait_for_mirror(lambda: not _as_mirrored(run, target))
    run.say(_("%(object)s is deleted.") % {"object": target})


def _as_mirrored(run: Run, target: Target) -> list[str]:
    found = rows(run.cluster, target.kind.name).filter(namespace=target.namespace, name=target.name)
    return list(found.values_list("digest", flat=True))


WRITE = Procedure("colocation.write", (Step("write", gettext_lazy("Write the object"), _write),))
DELETE = Procedure("colocation.delete", (Step("delete", gettext_lazy("Delete the object"), _delete),))
