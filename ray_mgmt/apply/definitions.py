"""Exporting schedules and templates as documents, and planning to save them from such documents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.members import require_namespace
from console.clusters.models import Cluster
from console.core.documents import write_documents
from console.core.findings import Finding
from console.core.problems import Missing
from console.kube.objects import Object, pick
from ray_mgmt.apply.diffs import Change, change_between
from ray_mgmt.apply.documents import SCHEDULE, TEMPLATE, Definition, document_of
from ray_mgmt.apply.objects import ObjectPlanner
from ray_mgmt.create import templates
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.submitter import upload_of_part
from ray_mgmt.schedules import actions
from ray_mgmt.schedules.job_template import JobTemplate
from ray_mgmt.schedules.models import Schedule
from ray_mgmt.schedules.queries import find_schedule, job_template_of


@dataclass(frozen=True)
class DefinitionPlan:
    change: Change
    findings: list[Finding]
    save: Callable[[], object] = lambda: None
    """It asks no cluster, so it can run in a transaction."""


def export_schedule(access: Access, cluster: Cluster, namespace: str, name: str) -> str:
    schedule = find_schedule(access, cluster, namespace, name)
    access.require(Role.DEVELOPER, cluster, namespace)
    return write_documents(_schedule_document(schedule, vars(schedule), job_template_of(schedule)))


def export_template(access: Access, cluster: Cluster, namespace: str, name: str) -> str:
    template, draft = templates.open_template(access, cluster, f"{namespace}/{name}")
    return write_documents(_template_document(namespace, name, template.description, draft))


def _schedule_document(schedule: Schedule, settings: dict[str, Any], template: JobTemplate) -> Object:
    return document_of(SCHEDULE, schedule.namespace, schedule.name, settings, _listed(template.objects))


def _template_document(namespace: str, name: str, description: object, draft: Draft) -> Object:
    # Through the reader, which gives each the same defaults as it gives a file.
    others = [item.obj for item in draft.manifests()]
    main = Draft.of(others, draft.workload).main
    objects = [*(obj for obj in others if obj is not main), main]
    return document_of(TEMPLATE, namespace, name, {"description": str(description)}, objects)


def _listed(objects: list[Object]) -> list[Object]:
    """The job first. Uploaded code stays in the console, and the job names it."""
    *brought, job = objects
    own = (obj for obj in brought if not upload_of_part(str(obj["metadata"].get("name"))))
    return [job, *sorted(own, key=lambda obj: str(obj["metadata"].get("name")))]


def plan_schedule(planner: ObjectPlanner, definition: Definition) -> DefinitionPlan:
    access, manifest = planner.access, definition.manifest
    identity = {"cluster": planner.cluster, "namespace": planner.namespace, "name": manifest.name}
    stored = Schedule.objects.filter(**identity).first()
    schedule, earlier = stored or Schedule(**identity), job_template_of(stored) if stored else None
    template = JobTemplate.from_manifests(definition.nested, earlier)
    settings = definition.settings
    if stored:
        # So a schedule that someone has paused stays paused, unless the file says otherwise.
        settings = pick(vars(stored), *actions.SETTINGS) | pick(settings, *definition.stated, *stored.applied_settings)
    before = _schedule_document(schedule, vars(schedule), earlier) if earlier else None
    after = _schedule_document(schedule, settings, template)
    changed = {name: value for name, value in settings.items() if not stored or vars(stored)[name] != value}
    new_job = None if before and before["spec"]["manifests"] == after["spec"]["manifests"] else template

    def save() -> None:
        if not stored:
            vars(schedule).update(settings)
            actions.save_new(access, schedule, template)
        elif before != after:
            actions.save_changes(access, schedule, changed, new_job)
        if schedule.applied_settings != definition.stated:
            Schedule.objects.filter(pk=schedule.pk).update(applied_settings=definition.stated)

    findings = []
    if before != after and not actions.only_pauses(changed, new_job):
        run = template.sample_run(manifest.name, timezone.now())
        findings = manifest.as_own(planner.check_later(run), run)
        findings += manifest.as_own(template.warnings(), template.manifests)
    return DefinitionPlan(change_between(before, after), findings, save)


def plan_template(planner: ObjectPlanner, definition: Definition) -> DefinitionPlan:
    access, cluster, namespace, name = planner.access, planner.cluster, planner.namespace, definition.manifest.name
    if not planner.brings_namespace:
        require_namespace(cluster, namespace)
    # The last Ray object is the one that the form shows, whatever its kind.
    in_file_order = sorted(definition.nested, key=lambda item: item.document.prefix)
    draft = Draft.of([item.obj for item in in_file_order]).placed(namespace)
    description = definition.settings["description"]
    try:
        stored, stored_draft = templates.open_template(access, cluster, f"{namespace}/{name}")
    except Missing:
        before, revision = None, ""
    else:
        before, revision = _template_document(namespace, name, stored.description, stored_draft), stored.revision
    after = _template_document(namespace, name, description, draft)
    if before == after:
        return DefinitionPlan(change_between(before, after), [])
    save = partial(
        templates.save_template,
        access,
        cluster,
        draft,
        name=name,
        description=description,
        revision=revision,
        check_namespace=False,
    )
    return DefinitionPlan(change_between(before, after), [], save)
