"""Templates: the starters that come with the console, and those that a namespace's developers save."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from django.db import transaction
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.members import require_namespace
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.names import LABEL, LABEL_RULE
from console.core.problems import Missing, refusal
from console.kube import kinds
from console.sealed import Sealed
from console.web.api.etags import editing, revision_of
from ray_mgmt.core.gpus import NVIDIA
from ray_mgmt.core.ray_manifest import version_in_tag
from ray_mgmt.core.specs import DEFAULT_IMAGE, audit_values, default_image_of
from ray_mgmt.core.worker_groups import cluster_spec
from ray_mgmt.core.workloads import BY_KIND, RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES, Workload
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.edit import ClusterFacts, Values
from ray_mgmt.create.drafts.groups import Resources, Start, set_hf_token
from ray_mgmt.create.models import SavedTemplate
from ray_mgmt.create.uploads import storage

_FILES = Path(__file__).parent / "starters"
_ENDINGS = {"script": "py", "serve_config": "yaml"}


@dataclass(frozen=True)
class Template:
    name: str
    workload: Workload
    title: StrOrPromise
    description: StrOrPromise
    namespace: str = ""
    """A starter has none."""
    saved_by: str = ""
    saved_at: datetime | None = None

    @property
    def revision(self) -> str:
        return revision_of(self.saved_at)

    @property
    def kind(self) -> str:
        return self.workload.kind.name

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")


# Each pod would install PyTorch for itself.
_ON_HEAD_ALONE: Values = {
    "worker_groups": [],
    "run_on_head": True,
    **{f"head_{name}": value for name, value in vars(Resources("1", "2", "4Gi", "6Gi")).items()},
}
# As answers to the form, so that each is written as the form would write it.
_STARTERS: dict[Template, Values] = {
    Template(
        "estimate-pi",
        RAY_JOBS,
        gettext_lazy("Parallel tasks"),
        gettext_lazy("Estimates pi from random points, with tasks spread over the head and a worker."),
    ): {},
    Template(
        "word-count",
        RAY_JOBS,
        gettext_lazy("Actors with state"),
        gettext_lazy("Counts words in several actors and merges their tallies, on a head alone."),
    ): {"worker_groups": [], "env": {"SHARDS": "3"}},
    Template(
        "small-cluster",
        RAY_CLUSTERS,
        gettext_lazy("A small cluster"),
        gettext_lazy("A head and one worker, to run jobs on and to try things in the terminal."),
    ): {},
    Template(
        "autoscaling-cluster",
        RAY_CLUSTERS,
        gettext_lazy("A cluster that scales"),
        gettext_lazy("No worker while it is idle, and up to four while tasks wait."),
    ): {
        "autoscaling": True,
        "run_on_head": False,
        "worker_groups": [{"replicas": 0, "min_replicas": 0, "max_replicas": 4}],
    },
    Template(
        "greeter",
        RAY_SERVICES,
        gettext_lazy("An HTTP service"),
        gettext_lazy("A Ray Serve application that answers with JSON, and takes its greeting from a variable."),
    ): {"env": {"GREETING": "Hello"}},
    Template(
        "train-checkpoints",
        RAY_JOBS,
        gettext_lazy("Training with checkpoints"),
        gettext_lazy(
            "Trains a PyTorch model with Ray Train, on GPUs if it has any. A retry resumes from the namespace's "
            "storage. It installs PyTorch, which takes minutes."
        ),
    ): _ON_HEAD_ALONE | {"pip": ["ray[train]", "torch"], "env": {"EPOCHS": "10"}, "retries": 2},
    Template(
        "batch-inference",
        RAY_JOBS,
        gettext_lazy("Batch inference"),
        gettext_lazy(
            "Embeds texts with Ray Data on CPUs, and keeps them as Parquet. It installs packages, and downloads a "
            "small model from Hugging Face."
        ),
    ): {
        "pip": ["ray[data]", "onnxruntime", "tokenizers<1", "huggingface_hub"],
        "env": {"MODEL": "Xenova/all-MiniLM-L6-v2"},
        "hf_token_secret": "hf-token",
    },
    Template(
        "serve-llm",
        RAY_SERVICES,
        gettext_lazy("An LLM on a GPU"),
        gettext_lazy(
            "Serves a model from Hugging Face with Ray Serve LLM and vLLM, behind OpenAI's API. A gated model needs "
            "HF_TOKEN in the Secret hf-token."
        ),
    ): {
        "image": f"rayproject/ray-llm:{version_in_tag(DEFAULT_IMAGE)}-py312-cu130",
        "hf_token_secret": "hf-token",
        **{f"head_{name}": value for name, value in vars(Resources("1", "2", "4Gi", "8Gi")).items()},
        "worker_groups": [
            {
                **vars(Resources("2", "4", "12Gi", "24Gi", gpus=1)),
                "tolerations": [{"key": NVIDIA, "operator": "Exists", "effect": "NoSchedule"}],
            }
        ],
    },
    Template(
        "serve-small-llm",
        RAY_SERVICES,
        gettext_lazy("A small LLM on CPUs"),
        gettext_lazy(
            "Streams chat replies from a small model, with no GPU. It installs PyTorch, which takes minutes, and "
            "downloads the model from Hugging Face."
        ),
    ): _ON_HEAD_ALONE
    | {
        "pip": ["torch", "transformers<6"],
        "env": {"MODEL": "HuggingFaceTB/SmolLM2-135M-Instruct"},
        "hf_token_secret": "hf-token",
    },
}
STARTERS = {starter.name: starter for starter in _STARTERS}


def templates(access: Access, cluster: Cluster) -> list[Template]:
    """The saved ones of the namespaces in which the user is a developer, then the starters."""
    saved = SavedTemplate.objects.filter(cluster=cluster).defer("content")
    usable = {
        name for name in set(saved.values_list("namespace", flat=True)) if access.can(Role.DEVELOPER, cluster, name)
    }
    return [*map(_described, saved.filter(namespace__in=usable)), *STARTERS.values()]


def open_template(access: Access, cluster: Cluster, id: str, start: Start | None = None) -> tuple[Template, Draft]:
    """A starter is written from `start`, or else from the cluster's default image."""
    if starter := STARTERS.get(id):
        return starter, _written(starter, start or Start(default_image_of(cluster)))
    saved = _find(access, cluster, id)
    return _described(saved), Draft(**saved.content.open())


def _written(starter: Template, start: Start) -> Draft:
    files = {field: _FILES / f"{starter.name}.{ending}.txt" for field, ending in _ENDINGS.items()}
    values = _STARTERS[starter] | {field: file.read_text() for field, file in files.items() if file.exists()}
    draft = Draft.new(starter.workload, start).changed({"name": starter.name, **values}, ClusterFacts())
    # The starters' own models are open, so they also run where nobody has made the token's Secret.
    set_hf_token(cluster_spec(draft.main), values.get("hf_token_secret", ""), optional=True)
    return draft


def save_template(
    access: Access,
    cluster: Cluster,
    draft: Draft,
    *,
    name: str,
    description: str = "",
    replace: bool = True,
    revision: str = "",
    check_namespace: bool = True,
) -> Template:
    """Saves it in the draft's namespace. An apply checks that itself, since its file may create it."""
    namespace = draft.values["namespace"]
    access.require(Role.DEVELOPER, cluster, namespace)
    for field, text in {"name": name, "namespace": namespace}.items():
        if not LABEL.match(text):
            raise refusal(field, str(LABEL_RULE))
    require_no_secret(draft)
    if check_namespace:
        require_namespace(cluster, namespace)
    identity = {"cluster": cluster, "namespace": namespace, "name": name}
    digest = min(storage.uploads_used_by(draft.objects), default="")
    storage.keep_in(access, cluster, namespace, digest)
    facts = {
        "kind": draft.main["kind"],
        "description": description,
        "content": Sealed.of({"main": draft.main, "others": draft.others}),
        "upload": digest,
        "saved_by": access.name,
    }
    saved_at = SavedTemplate.objects.filter(**identity).values_list("saved_at", flat=True)
    with editing(f"template/{cluster.pk}/{namespace}/{name}", revision, lambda: revision_of(saved_at.first())):
        if not replace and saved_at.exists():
            message = _("There is already a template of this name in the namespace.")
            raise refusal("template_name", message, "name-taken")
        replaced = SavedTemplate.objects.filter(**identity).first()
        before, after = audit_values(replaced.content.open()["main"], draft.main) if replaced else (None, {})
        saved, _new = SavedTemplate.objects.update_or_create(**identity, defaults=facts)
        access.audit(
            "template.save",
            str(saved),
            cluster=cluster,
            namespace=namespace,
            before=before,
            after={"kind": saved.kind} | after,
        )
    return _described(saved)


def require_no_secret(draft: Draft) -> None:
    if any(obj["kind"] == kinds.SECRET.name for obj in draft.others):
        message = _("A template cannot hold a Secret. Create the Secret by itself, and leave only its name here.")
        raise refusal("manifests", message, "secret-in-template")


def delete_template(access: Access, cluster: Cluster, id: str) -> None:
    saved = _find(access, cluster, id)
    with transaction.atomic():
        access.audit("template.delete", id, cluster=cluster, namespace=saved.namespace, before={"kind": saved.kind})
        saved.delete()


def _find(access: Access, cluster: Cluster, id: str) -> SavedTemplate:
    namespace, _slash, name = id.partition("/")
    if LABEL.match(namespace) and LABEL.match(name):
        access.require(Role.DEVELOPER, cluster, namespace)
        if saved := SavedTemplate.objects.filter(cluster=cluster, namespace=namespace, name=name).first():
            return saved
    raise Missing(_("There is no template called “%(name)s”.") % {"name": id[:130]})


def _described(saved: SavedTemplate) -> Template:
    return Template(
        saved.name, BY_KIND[saved.kind], saved.name, saved.description, saved.namespace, saved.saved_by, saved.saved_at
    )
