"""Creating, changing, deleting and running schedules. Only a run changes anything in the cluster."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, has_error
from console.core.messages import gettext as _
from console.core.messages import ngettext
from console.core.names import SUBDOMAIN
from console.core.problems import Conflict, Missing, Refused, Stale, asking_cluster, refusal
from console.kube import kinds
from console.kube.objects import dig, pick
from console.operations.bulk import Rows, Verb
from console.operations.models import Operation
from console.sealed import Sealed
from console.web.api.etags import require_unchanged
from ray_mgmt.changes.deletion import plan_deletion
from ray_mgmt.core import specs
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.job_status import fresh_run
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION
from ray_mgmt.core.specs import audit_values
from ray_mgmt.core.workloads import RAY_JOBS
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.create.uploads import storage
from ray_mgmt.objects.queries import no_such
from ray_mgmt.queues.live_workloads import for_copying
from ray_mgmt.schedules.firing import check_run, record, unfinished_runs
from ray_mgmt.schedules.job_template import JobTemplate, run_name
from ray_mgmt.schedules.models import Overlap, Schedule, Tick
from ray_mgmt.schedules.queries import find_schedule, job_template_of

SETTINGS = ("cron", "time_zone", "overlap", "late_minutes", "keep", "paused")


def copy_of_job(access: Access, cluster: Cluster, namespace: str, name: str) -> JobTemplate:
    """The job with the ConfigMaps that would be deleted with it. Other ConfigMaps are referred to, not copied."""
    access.require(Role.DEVELOPER, cluster, namespace)
    with asking_cluster(), client_for(cluster) as client:
        job = client.find(kinds.RAY_JOB, namespace, name) if SUBDOMAIN.match(name) else None
        if job is None:
            raise refusal("job", str(no_such(RAY_JOBS, namespace, name)), "job-missing")
        going = {
            str(item)
            for item in plan_deletion(access, cluster, RAY_JOBS, namespace, name).dependent_objects
            if item.goes
        }
        job = for_copying(client, job)
        used = sorted(filter(SUBDOMAIN.match, specs.config_maps_used_by(job)))
        mounted = [found for used_name in used if (found := client.find(kinds.CONFIG_MAP, namespace, used_name))]
    own = [
        clean_manifest(item)
        for item in mounted
        if f"ConfigMap/{item['metadata']['name']}" in going
        or dig(item, "metadata", "annotations", CREATED_WITH_ANNOTATION)
    ]
    objects = [*own, fresh_run(job, name)]
    for obj in objects:
        del obj["metadata"]["namespace"]
    return JobTemplate.of(objects)


def create_schedule(access: Access, cluster: Cluster, values: Mapping[str, Any]) -> tuple[Schedule, list[Finding]]:
    """`values` are those of `NewSchedule`. With both `job` and `manifests`, the job lends only its uploaded code."""
    schedule = Schedule(cluster=cluster, **pick(values, "namespace", "name", *SETTINGS))
    access.require(Role.DEVELOPER, cluster, schedule.namespace)
    template = copy_of_job(access, cluster, schedule.namespace, values["job"]) if "job" in values else None
    if "manifests" in values:
        template = JobTemplate.read(values["manifests"], schedule.namespace, template)
    if template is None:
        raise refusal("manifests", _("Give the job to run."), "required")
    findings = _check_job(access, schedule, template)
    save_new(access, schedule, template)
    return schedule, findings


def save_new(access: Access, schedule: Schedule, template: JobTemplate) -> None:
    """The job must have passed pre-flight."""
    vars(schedule).update(_job_columns(access, schedule, template))
    schedule.next_at = None if schedule.paused else schedule.timing.next_after(timezone.now())
    try:
        with transaction.atomic():
            schedule.save()
            record(access, "schedule.create", schedule, after=pick(vars(schedule), *SETTINGS))
    except IntegrityError:
        message = _("There is already a schedule called “%(name)s” in %(namespace)s.") % vars(schedule)
        raise refusal("name", message, "name-taken") from None


def change_schedule(access: Access, schedule: Schedule, values: Mapping[str, Any], revision: str = "") -> list[Finding]:
    """Whoever does more than pause it becomes its owner, so nobody runs a job with another's rights."""
    access.require(Role.DEVELOPER, schedule.cluster, schedule.namespace)
    require_unchanged(revision, schedule.revision)
    settings, template, findings = pick(values, *SETTINGS), None, []
    if "manifests" in values:
        template = JobTemplate.read(values["manifests"], schedule.namespace, job_template_of(schedule))
    if not only_pauses(settings, template):
        findings = _check_job(access, schedule, template or job_template_of(schedule))
    save_changes(access, schedule, settings, template)
    return findings


def only_pauses(settings: Mapping[str, Any], template: JobTemplate | None) -> bool:
    return settings == {"paused": True} and template is None


def save_changes(access: Access, schedule: Schedule, settings: Mapping[str, Any], template: JobTemplate | None) -> None:
    """`template` is the new job, if there is one. Unless this only pauses it, the job must have passed pre-flight."""
    before, timing = pick(vars(schedule), *SETTINGS), schedule.timing
    changes, job_after = dict(settings), dict[str, Any]()
    if not only_pauses(settings, template):
        earlier = job_template_of(schedule)
        if template:
            job_before, job_after = audit_values(earlier.objects[-1], template.objects[-1])
            before |= job_before
        changes |= _job_columns(access, schedule, template or earlier) | {"problem": ""}
    vars(schedule).update(changes)
    # Otherwise a tick that is due at this moment stays due.
    if schedule.paused != before["paused"] or schedule.timing != timing:
        changes["next_at"] = None if schedule.paused else schedule.timing.next_after(timezone.now())
    with transaction.atomic():
        unchanged = Schedule.objects.filter(pk=schedule.pk, revision=schedule.revision)
        if not unchanged.update(revision=F("revision") + 1, **changes):
            raise Stale
        if schedule.paused:
            waiting = schedule.ticks.filter(state=Tick.State.WAITING)
            waiting.update(state=Tick.State.SKIPPED, message=_("The schedule was paused."), detail="")
        after = pick(vars(schedule), *SETTINGS) | {"job_given": template is not None} | job_after
        record(access, "schedule.change", schedule, before=before, after=after)


def _check_job(access: Access, schedule: Schedule, template: JobTemplate) -> list[Finding]:
    """Pre-flight's warnings about a sample run. Raises Refused."""
    manifests = template.sample_run(schedule.name, timezone.now())
    findings = check_new(access, schedule.cluster, manifests, schedule.namespace).findings
    if has_error(findings):
        raise Refused(findings)
    return findings + template.warnings()


def _job_columns(access: Access, schedule: Schedule, template: JobTemplate) -> dict[str, Any]:
    """It also copies the job's uploads into the namespace, where a later owner is sure to have a role."""
    uploads = sorted(storage.uploads_used_by(template.objects))
    for digest in uploads:
        storage.keep_in(access, schedule.cluster, schedule.namespace, digest)
    return {
        "template": Sealed.of({"objects": template.objects}),
        "ray_cluster": template.ray_cluster,
        "uploads": uploads,
        "owner_id": access.user.pk if access.user else None,
    }


def delete_schedule(access: Access, schedule: Schedule) -> None:
    """Its jobs stay."""
    access.require(Role.DEVELOPER, schedule.cluster, schedule.namespace)
    with transaction.atomic():
        record(access, "schedule.delete", schedule, before=pick(vars(schedule), *SETTINGS))
        schedule.delete()


def run_now(access: Access, schedule: Schedule) -> Operation:
    """With the caller's rights, also while it is paused. It never replaces a run."""
    access.require(Role.DEVELOPER, schedule.cluster, schedule.namespace)
    if schedule.overlap != Overlap.ALLOW and (running := unfinished_runs(schedule)):
        message = _("%(name)s has not ended, and this schedule's runs must not overlap. Stop or delete it first.")
        raise Conflict(message % {"name": running[0]})
    now = timezone.now()
    name = run_name(schedule.name, now, requested=True)
    checked = check_run(access, schedule, job_template_of(schedule), name)
    with transaction.atomic():
        if not Schedule.objects.filter(pk=schedule.pk).exists():
            raise Missing(_("The schedule has been deleted meanwhile."))
        operation = create(access, schedule.cluster, checked)
        schedule.ticks.create(
            due_at=now, requested_by=access.name, state=Tick.State.STARTED, job=name, operation=operation
        )
        record(access, "schedule.run", schedule, after={"job": name})
    return operation


def pause_all(cluster: Cluster, **signal: object) -> None:
    """When a cluster is removed, so that adding it again, perhaps months later, starts no job by itself."""
    problem = _("Its cluster was removed from the console. Whoever resumes it becomes the owner.")
    active = Schedule.objects.filter(cluster=cluster, paused=False)
    active.update(paused=True, next_at=None, problem=problem, revision=F("revision") + 1)
    waiting = Tick.objects.filter(schedule__cluster=cluster, state=Tick.State.WAITING)
    waiting.update(state=Tick.State.SKIPPED, message=_("The schedule was paused."), detail="")


def _counted(count: int) -> str:
    return ngettext("%(count)d schedule", "%(count)d schedules", count) % {"count": count}


def schedule_rows(access: Access, cluster: Cluster) -> Rows[Schedule]:
    def set_paused(paused: bool, schedule: Schedule) -> None:
        change_schedule(access, schedule, {"paused": paused})

    verbs: dict[str, Verb[Schedule]] = {
        "pause": Verb(
            _("Pause"), _("They start no more jobs. Those that are running go on."), partial(set_paused, True)
        ),
        "resume": Verb(_("Resume"), _("From now on they run with your rights."), partial(set_paused, False)),
        "delete": Verb(_("Delete"), _("The jobs that they have started stay."), partial(delete_schedule, access)),
    }
    find = partial(find_schedule, access, cluster)
    return Rows(
        reverse("schedules", args=[cluster.name]), "schedules", _counted, find, lambda item: str(item.pk), verbs
    )
