"""A service's revisions as one user may see them."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from console.core.documents import write_documents
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.web.pages import statuses
from ray_mgmt.changes.merging import diff_of_texts
from ray_mgmt.core import specs
from ray_mgmt.create.drafts.service_code import MountedCode
from ray_mgmt.create.uploads import storage
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.run_code.diffs import MOST_FILES, FileChange, bounded_diff, file_changes
from ray_mgmt.run_code.files import File, config_map_files, files_in_upload
from ray_mgmt.service_revisions.models import Content, ServiceRevision, revisions_of, service_with
from ray_mgmt.service_revisions.states import State, on_active_cluster, state_now

_TONES = {
    State.SERVING: statuses.GOOD,
    State.DEPLOYING: statuses.BUSY,
    State.FAILED: statuses.BAD,
    State.NOT_APPLIED: statuses.DOUBTFUL,
}


@dataclass(frozen=True)
class Revision:
    number: int
    created_at: datetime
    author: str
    """Empty if the change was made outside the console."""
    manager: str
    operation: UUID | None
    restored: int | None
    changed: list[str]
    state: str
    is_latest: bool
    ray_cluster: str
    upload: str
    findings: list[Finding]

    @property
    def state_label(self) -> str:
        return str(State(self.state).label)

    @property
    def tone(self) -> str:
        return _TONES.get(State(self.state), statuses.IDLE)

    @property
    def changed_labels(self) -> list[str]:
        return [str(ServiceRevision.Part(part).label) for part in self.changed]


@dataclass(frozen=True)
class CodeDiff:
    is_known: bool
    """False for a viewer, and if the console lacks an upload. Then `files` is empty."""
    changed_files: int
    files: list[FileChange]


@dataclass(frozen=True)
class RevisionDetail(Revision):
    compared_with: int | None
    fields: list[str]
    """The paths of those that differ, also where masking hides the difference."""
    diff: list[str]
    code: CodeDiff


def revisions(ray: RayObject) -> list[Revision]:
    """The latest first."""
    stored = list(revisions_of(ray.cluster, ray.row.uid))
    active = on_active_cluster(ray.row.body, stored)
    return [
        Revision(
            number=item.number,
            created_at=item.created_at,
            author=item.author,
            manager=item.manager,
            operation=item.operation_id,
            restored=item.restored,
            changed=item.changed,
            state=state_now(item, stored[0], active).value,
            is_latest=item == stored[0],
            ray_cluster=item.ray_cluster,
            upload=item.upload,
            findings=[Cause.load(cause).finding() for cause in (item.causes if ray.may_change else item.masked_causes)],
        )
        for item in stored
    ]


def find_revision(ray: RayObject, number: int) -> ServiceRevision:
    if (found := revisions_of(ray.cluster, ray.row.uid).filter(number=number).first()) is None:
        raise Missing(_("This service has no revision %(number)d, or it is no longer kept.") % {"number": number})
    return found


def revision_detail(ray: RayObject, number: int, other: int | None = None) -> RevisionDetail:
    """With its diff from the revision `other`, by default the one before it."""
    own, earlier = find_revision(ray, number), revisions_of(ray.cluster, ray.row.uid).filter(number__lt=number)
    base = earlier.first() if other is None else find_revision(ray, other)
    before: Content = base.content if base else {"spec": {}, "config_maps": []}
    services = [service_with(own.name, content["spec"]) for content in (before, own.content)]
    shown = services if ray.may_change else list(map(specs.masked, services))
    old_spec, new_spec = (write_documents(item["spec"]) if item["spec"] else "" for item in shown)
    return RevisionDetail(
        **vars(next(item for item in revisions(ray) if item.number == number)),
        compared_with=base.number if base else None,
        fields=specs.changed_fields(*services)[:MOST_FILES] if base else [],
        diff=bounded_diff(old_spec, new_spec, diff_of_texts),
        code=code_diff(ray, before, own.content),
    )


def code_diff(ray: RayObject, before: Content, after: Content) -> CodeDiff:
    """Only developers see it, since people put secrets in code."""
    old, new = (files_of(ray, content) if ray.may_change else None for content in (before, after))
    if old is None or new is None:
        return CodeDiff(False, 0, [])
    return CodeDiff(True, *file_changes(old, new, diff_of_texts))


def files_of(ray: RayObject, content: Content) -> dict[str, File] | None:
    """By their paths in the project, or their keys in its ConfigMaps. None if the console lacks the upload."""
    files: dict[str, File] = {}
    if digest := MountedCode.of(service_with("", content["spec"])).upload:
        if (upload := storage.uploads_in(ray.cluster, ray.row.namespace).filter(digest=digest).first()) is None:
            return None
        files = files_in_upload(upload)
    for item in content["config_maps"]:
        for key, data in config_map_files(item).items():
            path = f"{item['metadata']['name']}/{key}" if key in files else key
            files[path] = File.of(path, data)
    return files
