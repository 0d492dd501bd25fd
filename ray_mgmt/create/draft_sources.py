"""Where a draft comes from: the defaults, a template, or an object to clone or export."""

import re
from collections.abc import Container, Iterable
from functools import cache
from itertools import count

from colocation.core.installation import Installation
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.documents import write_documents
from console.core.messages import gettext as _
from console.core.names import LABEL, SUBDOMAIN
from console.core.problems import asking_cluster, refusal
from console.kube import kinds
from console.kube.nested import mapping_at, put, text_at
from console.kube.objects import Object
from console.mirror.queries import rows
from ray_mgmt.core import specs
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.dependents import came_with
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.worker_groups import cluster_spec
from ray_mgmt.core.workloads import Workload
from ray_mgmt.create import templates
from ray_mgmt.create.choices import choices_in, with_sizes
from ray_mgmt.create.drafts import job_code
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.edit import ClusterFacts, Code
from ray_mgmt.create.drafts.submitter import upload_of_part
from ray_mgmt.create.gpu_kinds import gpu_kinds
from ray_mgmt.create.serializers import WorkloadSchema
from ray_mgmt.create.uploads import storage
from ray_mgmt.create.uploads.config_maps import keep_parts
from ray_mgmt.objects.queries import no_such
from ray_mgmt.preflight.installed_kuberay import installed_kuberay
from ray_mgmt.preflight.reclaimed_capacity import placement_on
from ray_mgmt.preflight.rules.names import LONGEST_NAME
from ray_mgmt.queues.live_workloads import for_copying

# What two objects cannot share, and a state that is the original's alone.
_NOT_CLONED = (
    ("metadata", "annotations", "ray.io/external-storage-namespace"),
    ("spec", "jobId"),
    ("spec", "suspend"),
    ("spec", "serveService", "metadata", "name"),
)
_NOT_CLONED_IN_CLUSTER = (
    ("gcsFaultToleranceOptions", "externalStorageNamespace"),
    ("headGroupSpec", "headService", "metadata", "name"),
)


def cluster_facts(access: Access, cluster: Cluster, namespace: str) -> ClusterFacts:
    """Lazy look-ups in the cluster, for writing a draft."""

    @cache
    def kuberay() -> KubeRay:
        with asking_cluster(), client_for(cluster) as client:
            return installed_kuberay(client, cluster, namespace)

    def head_of(namespace: str, name: str) -> Object | None:
        if not (LABEL.match(namespace) and SUBDOMAIN.match(name) and access.can(Role.DEVELOPER, cluster, namespace)):
            return None
        with asking_cluster(), client_for(cluster) as client:
            target = client.find(kinds.RAY_CLUSTER, namespace, name)
        return mapping_at(target, "spec", "headGroupSpec", "template", "spec")

    @cache
    def code(digest: str) -> Code | None:
        found = storage.find_upload(access, cluster, digest)
        return storage.code_of(found) if found else None

    offered = cache(lambda: gpu_kinds(access, cluster))
    return ClusterFacts(kuberay, head_of, lambda obj: placement_on(Installation(cluster), obj), code, offered)


def export(access: Access, cluster: Cluster, workload: Workload, namespace: str, name: str) -> str:
    """The object and the ConfigMaps that it uses, as YAML. Never a Secret."""
    objects = map(clean_manifest, _with_config_maps(access, cluster, workload, namespace, name))
    access.audit("ray.export", f"{namespace}/{workload.kind.name}/{name}", cluster=cluster, namespace=namespace)
    return write_documents(*objects)


def clone_object(access: Access, cluster: Cluster, workload: Workload, reference: str, namespace: str) -> Draft:
    """`reference` is namespace/name, or a name in `namespace`. ConfigMaps that were made to last are only named."""
    given, _slash, name = reference.rpartition("/")
    if not (LABEL.match(namespace := given or namespace) and SUBDOMAIN.match(name)):
        raise refusal("clone", _("Write name, or namespace/name."))
    *used, live = _with_config_maps(access, cluster, workload, namespace, name)
    main, config_maps = clean_manifest(live), [clean_manifest(item) for item in used if came_with(item, live)]
    if parts := [item for item in config_maps if upload_of_part(item["metadata"]["name"])]:
        keep_parts(access, cluster, namespace, parts)
    drop_what_is_not_shared(main)
    copies = rows(cluster, workload.kind.name).filter(namespace=namespace, name__contains="-copy")
    free = name_of_copy(name, {name, *copies.values_list("name", flat=True)}, LONGEST_NAME[workload.kind.name])
    draft = Draft(main, [item for item in config_maps if item not in parts])
    return draft.changed({"name": free}, ClusterFacts())


def drop_what_is_not_shared(copy: Object) -> None:
    for path in _NOT_CLONED:
        put(copy, path, None)
    for path in _NOT_CLONED_IN_CLUSTER:
        put(cluster_spec(copy), path, None)


def name_of_copy(name: str, taken: Container[str], longest: int) -> str:
    """`train` gives `train-copy`, and after that `train-copy2`."""
    stem = re.sub(r"-copy\d*$", "", name)
    return _first_free(stem, (f"-copy{number if number > 1 else ''}" for number in count(1)), taken, longest)


def _with_free_name(draft: Draft, cluster: Cluster, namespaces: list[str]) -> Draft:
    """If a template's name, `train`, is taken in one of the namespaces, it becomes `train-2`, then `train-3`."""
    name, kind = draft.values["name"], draft.workload.kind.name
    longest = LONGEST_NAME[kind]
    alike = rows(cluster, kind).filter(namespace__in=namespaces, name__startswith=name[: longest - 10].rstrip("-."))
    if not name or name not in (taken := set(alike.values_list("name", flat=True))):
        return draft
    free = _first_free(name, (f"-{number}" for number in count(2)), taken, longest)
    renamed = draft.changed({"name": free}, ClusterFacts())
    drop_what_is_not_shared(renamed.main)
    return renamed


def _first_free(stem: str, endings: Iterable[str], taken: Container[str], longest: int) -> str:
    names = (stem[: longest - len(ending)].rstrip("-.") + ending for ending in endings)
    return next(candidate for candidate in names if candidate not in taken)


def _with_config_maps(access: Access, cluster: Cluster, workload: Workload, namespace: str, name: str) -> list[Object]:
    access.require(Role.DEVELOPER, cluster, namespace)
    with asking_cluster(), client_for(cluster) as client:
        if (obj := client.find(workload.kind, namespace, name)) is None:
            raise no_such(workload, namespace, name)
        used = sorted(filter(SUBDOMAIN.match, specs.config_maps_used_by(obj) - {"kube-root-ca.crt"}))
        config_maps = [client.find(kinds.CONFIG_MAP, namespace, item) for item in used]
        return [*filter(None, config_maps), for_copying(client, obj)]


def first_draft(
    access: Access,
    cluster: Cluster,
    workload: Workload,
    namespace: str,
    *,
    template: str = "",
    clone: str = "",
    offered: Iterable[str] = (),
) -> Draft:
    """In `namespace`, unless the saved template or the original has its own.

    A starter's name is also free in the `offered` namespaces, to which its form may move it.
    """
    if clone:
        return with_defaults(access, cluster, clone_object(access, cluster, workload, clone, namespace))
    start = choices_in(access, cluster, namespace).start
    if not template:
        return Draft.new(workload, start).placed(namespace)
    found, draft = templates.open_template(access, cluster, template, start)
    if found.workload is not workload:
        raise refusal("template", _("This template makes a %(kind)s.") % {"kind": found.workload.kind.name})
    if found.namespace:
        draft = with_defaults(access, cluster, draft.placed(found.namespace))
        return _with_free_name(draft, cluster, [found.namespace])
    # Nobody learns from a name what another team's namespace holds.
    own = [namespace] if access.can(Role.VIEWER, cluster, namespace) else []
    return _with_free_name(draft.placed(namespace), cluster, [*own, *offered])


def with_defaults(access: Access, cluster: Cluster, draft: Draft, namespace: str = "") -> Draft:
    """Of the namespace that it is moving to, or else of its own. Its manifests stay as they are."""
    namespace = namespace or text_at(draft.main, "metadata", "namespace") or "default"
    return draft.starting_from(choices_in(access, cluster, namespace).start)


def with_fields(access: Access, cluster: Cluster, draft: Draft, schema: WorkloadSchema) -> Draft:
    """Applies what has been said over the API."""
    namespace = schema.validated_data.get("namespace", draft.values["namespace"])
    facts, choices = cluster_facts(access, cluster, namespace), choices_in(access, cluster, namespace)
    draft = draft.starting_from(choices.start)
    changes = schema.changes(draft.values)
    # Variables and labels change one by one. An empty mapping removes them all.
    pairs = [name for name, value in changes.items() if value and isinstance(draft.values.get(name), dict)]
    changes |= {name: draft.values[name] | changes[name] for name in pairs}
    if "head_size" in changes or any("size" in group for group in changes.get("worker_groups", [])):
        access.require(Role.DEVELOPER, cluster, namespace)
    changes = with_sizes(changes, draft.values, choices)
    if "upload" in changes and job_code.requirements_go_with(draft.values, changes["upload"], facts):
        changes.setdefault("pip", [])
    return draft.changed(changes, facts)
