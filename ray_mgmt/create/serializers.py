"""What can be said about a new Ray cluster, job or service, in a form or over the API.

No field has a default here: one that is left out keeps the value of the draft that is being changed.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from rest_framework import serializers

from console.core.findings import Finding, Severity
from console.core.messages import gettext
from console.core.names import SUBDOMAIN
from console.kube import kinds
from console.web.forms.serializers import FileTextField, LabelField, Schema
from ray_mgmt.core.serializer_fields import Fields, PairsField, RequirementsField
from ray_mgmt.create.drafts.submitter import SIZE
from ray_mgmt.create.group_serializers import (
    WorkerGroup,
    count_field,
    image_field,
    pod_fields,
    quantity_fields,
    resource_fields,
    text_field,
)
from ray_mgmt.defaults.idle import LONGEST_MINUTES
from ray_mgmt.history.labels import OTHERS_LABELS
from ray_mgmt.preflight.rules.names import LONGEST_NAME, name_problem
from ray_mgmt.preflight.rules.network import SERVICE_TYPES

MAX_SCRIPT_BYTES = 1_000_000
MAX_GROUPS = 100
PRIORITIES = [("low", _("Low")), ("normal", _("Normal")), ("high", _("High"))]
_REFERENCE = r"([a-z0-9-]{1,63}/)?[a-z0-9][a-z0-9.-]{0,252}"
_SCHEMES = ("https", "http", "s3", "gs", "azure", "abfss", "file")
_FIRST_GROUP = {
    "workers": "replicas",
    "worker_size": "size",
    "worker_gpus": "gpus",
    "worker_gpu_kind": "gpu_kind",
    "worker_shared_memory": "shared_memory",
    "worker_reclaimed": "reclaimed",
} | {f"worker_{name}_{bound}": f"{name}_{bound}" for name in ("cpu", "memory") for bound in ("request", "limit")}


def _switch(label: StrOrPromise, help_text: StrOrPromise = "") -> serializers.BooleanField:
    return serializers.BooleanField(label=label, help_text=help_text, required=False)


def _secret_field(
    label: StrOrPromise, help_text: StrOrPromise = "", picks: str = kinds.SECRET.name
) -> serializers.CharField:
    return text_field(label, SUBDOMAIN.pattern, _("This is not the name of a Secret."), help_text, picks=picks)


def _reference_field(label: StrOrPromise, help_text: StrOrPromise) -> serializers.CharField:
    return text_field(label, _REFERENCE, _("Write name, or namespace/name."), help_text)


def upload_field() -> serializers.CharField:
    return text_field(_("Upload"), "[0-9a-f]{24}", _("This is not the id of an upload."), _("The id of an upload."))


def import_path_field(*, allow_blank: bool) -> serializers.CharField:
    rule, help_text = _("Write module:name, as main:app."), _("The application, as module:name.")
    return text_field(_("Import path"), r"[\w.]+[:.]\w+", rule, help_text, allow_blank=allow_blank)


def check_script_size(script: str) -> None:
    if len(script.encode()) > MAX_SCRIPT_BYTES:
        raise serializers.ValidationError(_("The script is larger than the limit of 1 MB."))


def _script_field(example: str, help_text: StrOrPromise, widget: str = "file-text") -> FileTextField:
    style = {"placeholder": example, "widget": widget}
    return FileTextField(label=_("Python script"), help_text=help_text, required=False, allow_blank=True, style=style)


class WorkloadSchema(Schema):
    kind: kinds.Kind

    name = serializers.CharField(
        label=_("Name"), help_text=_("Lower-case letters, digits and hyphens."), required=False
    )
    namespace = LabelField(label=_("Namespace"), required=False)
    template = _reference_field(_("Template"), _("Start from a starter's name, or a saved template's namespace/name."))
    clone = _reference_field(_("Clone"), _("Start from an object of this kind, as name or namespace/name."))
    image = image_field(_("For the head and the workers. It must have Ray, bash and wget."), allow_blank=False)
    pull_secret = _secret_field(_("Pull secret"), _("For an image in a private registry."), "PullSecret")
    hf_token_secret = _secret_field(
        _("Hugging Face token"), _("A Secret with the key HF_TOKEN, for gated and private models.")
    )
    service_account = text_field(
        _("ServiceAccount"),
        SUBDOMAIN.pattern,
        _("This is not the name of a ServiceAccount."),
        _("One that an operator has allowed in the namespace."),
    )
    ray_version = text_field(
        _("Ray version"), r"\d+\.\d+\.\d+[\w.]*", _("Write it as 2.52.0."), _("Only if the image's tag does not say.")
    )
    autoscaling = _switch(_("Autoscaling"), _("Ray adds workers while tasks wait, and removes idle ones."))
    run_on_head = _switch(_("Run tasks on the head too"))
    worker_groups = serializers.ListField(
        child=WorkerGroup(),
        required=False,
        max_length=MAX_GROUPS,
        help_text=_("All of them. One with the name of a template's group changes that group."),
    )
    service_type = serializers.ChoiceField(
        SERVICE_TYPES,
        label=_("Service type"),
        required=False,
        help_text=_("The Dashboard opens from the console with ClusterIP. The others expose Ray outside the cluster."),
    )
    token_auth = serializers.BooleanField(
        label=_("Token authentication"),
        help_text=_("From Ray 2.52 and KubeRay 1.5.1. Only an operator can turn it off."),
        required=False,
        initial=True,
    )
    queue = text_field(
        _("Volcano queue"),
        r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?",
        _("This is not the name of a queue."),
        _("It counts only where KubeRay's batch scheduler is Volcano."),
        picks="VolcanoQueue",
    )
    local_queue = text_field(
        _("Kueue queue"),
        r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?",
        _("This is not the name of a queue."),
        _("A LocalQueue of the namespace. The usual one is called default."),
    )
    gang = _switch(
        _("Gang scheduling"), _("Start the head and the workers together, or none of them. By koord-scheduler.")
    )
    elastic_quota = text_field(
        _("Elastic quota"),
        SUBDOMAIN.pattern,
        _("This is not the name of a quota."),
        _("A team's share of the cluster. Pods that would exceed it wait."),
    )
    redis_address = text_field(
        _("Redis address"),
        r"(rediss?://)?[\w.\[\]:-]+:\d{1,5}",
        _("Write host:port, as redis:6379."),
        _("With a Redis to keep its state in, the cluster survives the loss of its head."),
    )
    redis_secret = _secret_field(_("Secret with Redis's password"))
    redis_secret_key = text_field(_("Its key"), r"[\w.-]+", _("This is not a key of a Secret."))

    def get_fields(self) -> Fields:
        shorthand = _("Short for this field of the first worker group.")
        first = {name: field for name, field in WorkerGroup().get_fields().items() if name in _FIRST_GROUP.values()}
        for field in first.values():
            field.help_text = shorthand
        return {
            **super().get_fields(),
            **pod_fields("pod_"),
            **resource_fields("head_"),
            **pod_fields("head_"),
            **{short: first[name] for short, name in _FIRST_GROUP.items()},
        }

    def validate_name(self, name: str) -> str:
        if problem := name_problem(name, LONGEST_NAME[self.kind.name]):
            raise serializers.ValidationError(problem)
        return name

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.get("template") and attrs.get("clone"):
            raise serializers.ValidationError({"clone": _("Start from a template or from an object, not from both.")})
        if "worker_groups" in attrs and (both := attrs.keys() & _FIRST_GROUP):
            raise serializers.ValidationError({min(both): _("Say this inside worker_groups.")})
        return attrs

    def changes(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The validated data as changes to a draft that has these values, with the shorthand fields expanded."""
        given = {name: value for name, value in self.validated_data.items() if name not in ("template", "clone")}
        ranged = (group.keys() & {"min_replicas", "max_replicas"} for group in given.get("worker_groups", []))
        if any(ranged) and not given.get("autoscaling", values["autoscaling"]):
            raise serializers.ValidationError({"autoscaling": _("A minimum and a maximum need autoscaling.")})
        if first := {name: given.pop(short) for short, name in _FIRST_GROUP.items() if short in given}:
            groups = [{"origin": group["origin"]} for group in values["worker_groups"]] or [{}]
            given["worker_groups"] = [groups[0] | first, *groups[1:]]
        # A kind alone means one GPU, but not against a zero that was given with it.
        for pod, prefix in ((given, "head_"), *((group, "") for group in given.get("worker_groups", []))):
            if pod.get(f"{prefix}gpus") == 0:
                pod.pop(f"{prefix}gpu_kind", None)
        return given


class NewRayCluster(WorkloadSchema):
    kind = kinds.RAY_CLUSTER

    idle_minutes = count_field(
        _("Suspend after this many idle minutes"),
        _("Leave it empty to keep the cluster up."),
        allow_null=True,
        min_value=1,
        max_value=LONGEST_MINUTES,
        style={"placeholder": _("Never")},
    )


class WithCode(WorkloadSchema):
    upload = upload_field()
    use_requirements = _switch(_("Install the upload's requirements.txt, unless I list requirements"))
    code_url = serializers.CharField(
        label=_("Code at a URL"),
        required=False,
        allow_blank=True,
        style={"placeholder": "https://example.com/project.zip"},
        help_text=_("A zip with one top folder, which Ray's pods download: https, http, s3, gs, azure, abfss or file."),
    )
    pip = RequirementsField(
        label=_("pip requirements"),
        required=False,
        style={"widget": "file-text", "placeholder": "pandas==2.2.3"},
        help_text=_("Installed before it starts. The pods must be able to reach a package index."),
    )
    env = PairsField(label=_("Environment variables"), required=False, style={"placeholder": "NAME=value"})

    def validate_script(self, script: str) -> str:
        check_script_size(script)
        return script if script.strip() else ""

    def validate_code_url(self, url: str) -> str:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if url and parts.scheme not in _SCHEMES:
            raise serializers.ValidationError(_("Ray fetches only: %(schemes)s.") % {"schemes": ", ".join(_SCHEMES)})
        if url and not parts.path.endswith(".zip"):
            raise serializers.ValidationError(_("Ray takes only an address whose path ends in .zip."))
        return url


class NewRayJob(WithCode):
    kind = kinds.RAY_JOB

    ray_cluster = _reference_field(_("Runs on"), _("An existing Ray cluster brings its namespace."))
    script = _script_field(
        "import ray\n\nray.init()\nprint(ray.cluster_resources())",
        _("Up to 1 MB. It becomes main.py in the job's working folder, and runs unless you give a command."),
        "textarea",
    )
    git_commit = text_field(
        _("Git commit"),
        "[0-9a-f]{7,64}(-dirty)?",
        _("This is not the hash of a commit."),
        _("What the code was checked out from, with -dirty after it if it had changes."),
    )
    labels = PairsField(
        r"([a-z0-9.-]+/)?\w[\w.-]*",
        label=_("Labels"),
        required=False,
        style={"placeholder": "experiment=baseline"},
        help_text=_("To find it by in the list of jobs."),
    )
    submission_mode = serializers.ChoiceField(
        ["K8sJobMode", "HTTPMode"],
        label=_("Submission mode"),
        required=False,
        help_text=_("HTTPMode needs no submitter pod, so it starts sooner. It takes an upload on an existing cluster."),
    )
    entrypoint = serializers.CharField(
        label=_("Command"),
        required=False,
        allow_blank=True,
        style={"widget": "textarea", "placeholder": "python main.py"},
        help_text=_("What Ray runs. Put a command that has ;, &&, | or $ inside bash -c '…'."),
    )
    deadline = count_field(
        _("Deadline in seconds"), _("It fails past this time, start-up included."), min_value=1, allow_null=True
    )
    retries = count_field(_("Retries"), _("Each starts from the beginning, on a new cluster if it has its own."))
    priority = serializers.ChoiceField(
        PRIORITIES,
        label=_("Priority"),
        required=False,
        help_text=_("Its turn in the namespace's queue."),
    )
    shutdown = _switch(_("Delete its cluster when the job has finished"), _("A job in a Kueue queue must."))
    shutdown_after = count_field(
        _("Seconds to keep it first"),
        _("For debugging. With 0 it goes once the log is saved. Kueue counts a kept cluster's quota as free."),
    )

    def get_fields(self) -> Fields:
        return {**super().get_fields(), **quantity_fields("submitter_")}

    def validate_labels(self, labels: dict[str, str]) -> dict[str, str]:
        if taken := next(filter(OTHERS_LABELS.match, labels), ""):
            raise serializers.ValidationError(_("“%(name)s” cannot be a name here.") % {"name": taken[:80]})
        return labels


class NewRayService(WithCode):
    kind = kinds.RAY_SERVICE

    script = _script_field(
        "from ray import serve\n\n@serve.deployment\ndef hello(request):\n    return 'Hello'\n\napp = hello.bind()",
        _("Up to 1 MB. Every pod can import it as main."),
    )
    import_path = import_path_field(allow_blank=False)
    route_prefix = text_field(_("Route prefix"), r"/|(/[^\s/{}]+)+", _("Begin with a slash, and do not end with one."))
    serve_config = serializers.CharField(
        label=_("Serve config"),
        required=False,
        trim_whitespace=False,
        style={"widget": "textarea"},
        help_text=_("All applications, as `serve build` writes them. Changes above are applied to the first."),
    )


_ON_ANY_CLUSTER = ("name", "namespace", "template", "clone")
OWN_CLUSTER_FIELDS = [
    *(name for name in WorkloadSchema().get_fields() if name not in _ON_ANY_CLUSTER),
    "priority",
    "shutdown",
    "shutdown_after",
]
_OF_OWN_PODS = set(OWN_CLUSTER_FIELDS) - {"priority"}


def unused_fields(given: Collection[str], values: Mapping[str, Any]) -> Iterator[Finding]:
    """Warnings for what a job is given, and has no cluster or no submitter to use it for."""
    if values.get("ray_cluster") and (names := [name for name in given if name in _OF_OWN_PODS]):
        text = gettext("The job runs on an existing Ray cluster, so these have no effect: %(fields)s.")
        yield _unused("ray_cluster", text, names)
    if values.get("submission_mode") != "K8sJobMode" and (names := [name for name in given if name in SIZE]):
        text = gettext("Only K8sJobMode has a submitter pod, so these have no effect: %(fields)s.")
        yield _unused("submission_mode", text, names)


def _unused(field: str, text: str, names: list[str]) -> Finding:
    message = text % {"fields": ", ".join(names)}
    return Finding(code="fields-unused", severity=Severity.WARNING, field=field, message=message)


FORMS: dict[str, type[WorkloadSchema]] = {
    schema.kind.plural: schema for schema in (NewRayCluster, NewRayJob, NewRayService)
}
