"""Creating what a form or a manifest describes: all of it, or nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from colocation import reclaimed
from colocation.site import Site
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters import pod_security
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.clusters.needs import Feature, need
from console.documents import Document
from console.findings import Finding, Severity, has_error
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.objects import Object, dig, merged
from console.mirror.queries import rows, wait_for_mirror
from console.names import LABEL, LABEL_RULE
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step, register
from console.operations.run import Run, StepFailed
from console.problems import Refused, asking_cluster
from ray_mgmt.authentication import with_token
from ray_mgmt.compose.uploads import with_uploads
from ray_mgmt.isolation import applying
from ray_mgmt.isolation.checks import ConsentCheck, operator_fields
from ray_mgmt.manifests import ALLOWED, COMPANION_NOTE, OPERATION_NOTE, Manifest, in_namespace, same_content
from ray_mgmt.preflight.image_mirror import images_in, through_mirror
from ray_mgmt.preflight.installed import installed_crd_version, installed_kuberay
from ray_mgmt.preflight.notices import as_notices
from ray_mgmt.preflight.on_cluster import Inspection
from ray_mgmt.preflight.priorities import Priorities
from ray_mgmt.preflight.privileges import privileged_fields
from ray_mgmt.preflight.rules import check_offline, in_order
from ray_mgmt.preflight.subject import Subject
from ray_mgmt.reclaim.checks import check_colocation
from ray_mgmt.reclaim.marks import with_own_gang
from ray_mgmt.ttl import with_time_for_log
from ray_mgmt.upload_references import objects_with_uploads, refer_to_uploads
from ray_mgmt.workloads import BY_KIND


@dataclass(frozen=True)
class Checked:
    namespace: str
    manifests: list[Manifest]
    """As they will be sent, with a token, time to save a job's log, and the cluster's image mirror."""
    findings: list[Finding]
    role: Role
    kuberay: str = ""
    """The version whose rules were applied."""


def preflight(
    access: Access, cluster: Cluster, manifests: list[Manifest], namespace: str = "", *, editing: bool = False
) -> Checked:
    """Raises Forbidden without the developer role. Every other objection is a finding.

    With `editing` the objects exist already: their names do not clash, and the dry run is left to the caller.
    """
    namespace, manifests = in_namespace(manifests, namespace)
    if not LABEL.match(namespace):
        raise Refused([Finding(code="name-invalid", field="metadata.namespace", message=str(LABEL_RULE))])
    access.require(Role.DEVELOPER, cluster, namespace)
    manifests = manifests if editing else with_uploads(access, cluster, namespace, list(map(with_own_gang, manifests)))
    priorities, is_operator = Priorities(cluster, namespace), access.can(Role.OPERATOR, cluster)
    privileged, sent, notes = [*privileged_fields(manifests), *priorities.unallowed(manifests)], [], []
    with asking_cluster(), client_for(cluster) as client:
        kuberay = installed_kuberay(client, cluster, namespace)
        inspection = Inspection(
            client, namespace, kuberay, editing=editing, priorities=None if is_operator else priorities
        )
        crd_version, completed, additions = cache(partial(installed_crd_version, client)), [], []
        for manifest in manifests:
            live = inspection.existing(manifest.kind, manifest.name) if editing else None
            token = with_token(Subject(manifest, kuberay), live, crd_version)
            timed, about_ttl = with_time_for_log(Subject(token.manifest, kuberay))
            mirrored, about_images = through_mirror(timed, cluster.image_mirror, images_in(live))
            completed.append(timed)
            sent.append(mirrored)
            privileged += [*token.opt_outs, *operator_fields(cluster, namespace, manifest, live)]
            notes += about_images
            additions += [*token.notes, *about_ttl]
        findings = [*check_offline(completed, kuberay), *notes]
        if privileged and not is_operator:
            fields = [f"{finding.object} {finding.field}" for finding in privileged]
            access.audit("needs.operator", ", ".join(fields), cluster=cluster, namespace=namespace, refused=True)
            findings = [*privileged, *findings]
        else:
            findings = inspection.check(sent, findings)
            # An edit may go ahead with the errors that its object already had.
            if editing or not has_error(findings):
                findings += ConsentCheck(client, cluster, namespace, sent, editing).findings()
    site = Site(cluster)
    for manifest in [] if has_error(findings) else sent:
        findings += check_colocation(access, site, Subject(manifest, kuberay), namespace)
    # Beside an error, what would have been added is only in the way.
    findings += [] if has_error(findings) else additions
    return Checked(namespace, sent, in_order(findings), Role.OPERATOR if privileged else Role.DEVELOPER, str(kuberay))


def create(access: Access, cluster: Cluster, checked: Checked) -> Operation:
    if has_error(checked.findings):
        raise Refused(checked.findings)
    main = checked.manifests[-1]
    workload = BY_KIND.get(main.kind.name)
    return start(
        access,
        CREATE,
        cluster,
        role=checked.role,
        namespace=checked.namespace,
        target=f"{checked.namespace}/{main}",
        title=_("Create %(kind)s %(name)s") % {"kind": main.kind.name, "name": main.name},
        params={
            **refer_to_uploads(cluster, [manifest.obj for manifest in checked.manifests]),
            "with": str(main) if workload else "",
            "notices": as_notices(checked.findings),
        },
        link=workload.url(cluster, checked.namespace, main.name) if workload else "",
        after={"objects": [str(manifest) for manifest in checked.manifests]},
    )


def refusal_now(findings: Iterable[Finding]) -> str:
    """For a retry, which must not get round rules or surroundings that have changed since."""
    errors = [finding.message for finding in findings if finding.severity is Severity.ERROR]
    return _("Pre-flight refuses it now: %(cause)s") % {"cause": errors[0]} if errors else ""


def _objection(access: Access, cluster: Cluster, operation: Operation) -> str:
    params = operation.params.open()
    # Pre-flight adds the parts of an upload again.
    objects = [obj for obj in params["objects"] if obj["metadata"]["name"] not in params.get("upload_parts", [])]
    manifests = [Manifest(obj, Document(obj)) for obj in objects]
    return refusal_now(preflight(access, cluster, manifests, operation.namespace).findings) if manifests else ""


def _create_objects(run: Run) -> None:
    notices = run.params.get("notices", [])
    for notice in [] if run.memo.get("begun") else notices:
        run.log("{object} {field}: {message}".format(**notice))
    run.remember(begun=True, notices=notices)
    pod_security.ensure(run, run.operation.namespace)
    applying.ensure(run, run.operation.namespace)
    reclaimed.prepare_for(run, run.params["objects"])
    for obj in objects_with_uploads(run):
        _create_one(run, obj)
    last, namespace = run.params["objects"][-1], run.operation.namespace
    if last["kind"] in BY_KIND:
        wait_for_mirror(
            rows(run.cluster, last["kind"]).filter(namespace=namespace, name=last["metadata"]["name"]).exists
        )
    run.say(_("Created %(names)s.") % {"names": ", ".join(map(_title, run.params["objects"]))})


def _create_one(run: Run, obj: Object) -> None:
    notes = {OPERATION_NOTE: str(run.operation.pk)}
    if run.params["with"] and obj["kind"] not in BY_KIND:
        notes[COMPANION_NOTE] = run.params["with"]
    try:
        run.client.create(ALLOWED[obj["kind"]], merged(obj, {"metadata": {"annotations": notes}}))
    except ApiError as error:
        if error.status not in {409, 422} or (existing := _existing(run, obj)) is None:
            raise
        if not _made_by(run, existing) and not same_content(obj, existing):
            raise StepFailed(
                _("%(name)s has been created by someone else meanwhile.") % {"name": _title(obj)}
            ) from error
        run.log(_("%(name)s is already there.") % {"name": _title(obj)})
    else:
        run.log(_("%(name)s: created.") % {"name": _title(obj)})


def _remove_created(run: Run) -> None:
    for obj in reversed(run.params["objects"]):
        if (existing := _existing(run, obj)) and _made_by(run, existing):
            meta = existing["metadata"]
            run.client.delete(ALLOWED[obj["kind"]], meta["namespace"], meta["name"], uid=meta["uid"])
            run.log(_("%(name)s: removed again.") % {"name": _title(obj)})


def _existing(run: Run, obj: Object) -> Object | None:
    return run.client.find(ALLOWED[obj["kind"]], run.operation.namespace, obj["metadata"]["name"])


def _made_by(run: Run, obj: Object) -> bool:
    return bool(dig(obj, "metadata", "annotations", OPERATION_NOTE) == str(run.operation.pk))


def _title(obj: Object) -> str:
    return f"{obj['kind']} {obj['metadata']['name']}"


CREATE = register(
    Procedure(
        "ray.create",
        steps=(Step("create", gettext_lazy("Create the objects"), _create_objects),),
        undo=Step("undo", gettext_lazy("Remove what was created"), _remove_created),
        objection=_objection,
    )
)

need(Feature.WORKLOADS, kinds.NAMESPACE, "get")
for _kind in ALLOWED.values():
    need(Feature.WORKLOADS, _kind, "get", "create", "delete")
