"""An option for each field of a new job, and the option that a finding is about."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from raydeck.config import PROJECT_FILE, read_text
from raydeck.errors import Refused
from raydeck.fields import BOTH_BOUNDS
from raydeck.replies import Finding


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError("Write NAME=VALUE.")
    return name, value


def _variable(text: str) -> tuple[str, str]:
    if "=" not in text and text not in os.environ:
        raise ValueError(f"{text} is not set here. Write {text}=VALUE.")
    return pair(text) if "=" in text else (text, os.environ[text])


def _mount(text: str) -> dict[str, Any]:
    if not (found := re.fullmatch("([^:]+):([^:]+)(:ro)?", text)):
        raise ValueError("Write it as PersistentVolumeClaim/data:/data, with :ro after it for read-only.")
    return {"source": found[1], "path": found[2], "read_only": bool(found[3])}


def _toleration(text: str) -> dict[str, str]:
    taint, _colon, effect = text.partition(":")
    key, equals, value = taint.partition("=")
    given = {"key": key, "operator": "Equal" if equals else "Exists", "value": value, "effect": effect}
    return {name: value for name, value in given.items() if value}


def _group(text: str) -> Any:
    if text.lstrip().startswith("{"):
        return json.loads(text)
    return {name.strip().replace("-", "_"): value for name, value in map(pair, text.split(","))}


def _text_of_file(_ctx: click.Context, _option: click.Parameter, file: Path | None) -> str | None:
    try:
        return read_text(file) if file else None
    except Refused as refusal:
        raise click.BadParameter(str(refusal)) from None


def _option(field: str, help: str, metavar: str | None = "NAME", flag: str = "", **more: Any) -> click.Option:
    flag = flag or f"--{field.replace('_', '-')}"
    return click.Option([flag, field], help=help, metavar=metavar, **more)


def _count(field: str, help: str, metavar: str = "N") -> click.Option:
    return _option(field, help, metavar, type=int)


def _switch(field: str, help: str) -> click.Option:
    word = field.replace("_", "-")
    return _option(field, help, None, f"--{word}/--no-{word}", default=None)


def _repeated(
    field: str, help: str, metavar: str, parse: Callable[[str], Any], whole: Callable[[Any], Any] = list
) -> click.Option:
    """It gives one item, and so its name is in the singular."""

    def gather(_ctx: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> Any:
        try:
            return whole(map(parse, items)) if items else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    flag = f"--{field.replace('_', '-').removesuffix('s')}"
    return _option(field, f"{help} Repeatable.", metavar, flag, multiple=True, callback=gather)


def _resources(role: str) -> list[click.Option]:
    return [
        _option(f"{role}_size", "One of the namespace's named sizes."),
        _count(f"{role}_gpus", "GPUs of each pod."),
        _option(f"{role}_gpu_kind", "As L4, or its nodes' label as KEY=VALUE. Alone it means one GPU.", "KIND"),
        *_quantities(role),
        _option(f"{role}_shared_memory", "The size of /dev/shm. By default the memory limit.", "AMOUNT"),
    ]


def _quantities(role: str) -> list[click.Option]:
    return [
        _option(f"{role}_cpu", "Request and limit, as 2 or 500m.", "CORES"),
        _option(f"{role}_memory", "Request and limit, as 4Gi.", "AMOUNT"),
        *(
            _option(f"{role}_{resource}_{bound}", f"The {bound} alone.", unit)
            for resource, unit in (("cpu", "CORES"), ("memory", "AMOUNT"))
            for bound in ("request", "limit")
        ),
    ]


def _pods(role: str) -> list[click.Option]:
    return [
        _repeated(f"{role}_env", "A variable of the container.", "NAME[=VALUE]", _variable, dict),
        _repeated(f"{role}_env_from", "Secret/name or ConfigMap/name.", "SOURCE", lambda text: {"source": text}),
        _repeated(f"{role}_volumes", "As PersistentVolumeClaim/data:/data.", "SOURCE:PATH[:ro]", _mount),
        _repeated(f"{role}_node_selector", "A label that the node must have.", "KEY=VALUE", pair, dict),
        _repeated(f"{role}_tolerations", "A taint that the node may have.", "KEY[=VALUE][:EFFECT]", _toleration),
    ]


SECTIONS = {
    "The job": [
        _option("name", "By default the folder's, with a short ending of its own."),
        _repeated("labels", "To find it by.", "KEY=VALUE", pair, dict),
        _option("ray_cluster", "Run on this Ray cluster, and not on one of its own."),
        _option("template", "Start from a starter, or from a saved template's namespace/name."),
        _option("clone", "Start from another job."),
        _option("priority", "Its turn in the queue.", None, type=click.Choice(["low", "normal", "high"])),
        _count("retries", "How often to start again after a failure."),
        _count("deadline", "It fails past this time, start-up included.", "SECONDS"),
        _switch("shutdown", "Delete its cluster when it has ended, as is usual."),
        _count("shutdown_after", "Keep its cluster this long first.", "SECONDS"),
    ],
    "Code and environment": [
        _repeated("pip", "A package to install, in the place of requirements.txt.", "REQUIREMENT", str),
        _switch("use_requirements", "Install the folder's requirements.txt, as is usual."),
        _repeated("env", "A variable of the job. With no value, as it is here.", "NAME[=VALUE]", _variable, dict),
        _option("image", "For the head and the workers.", "IMAGE"),
        _option("pull_secret", "The Secret for a private registry."),
        _option("hf_token_secret", "The Secret whose key HF_TOKEN is a Hugging Face token."),
        _option("ray_version", "Only if the image's tag does not say.", "VERSION"),
        _option(
            "script",
            "Run one file as main.py, and send no folder.",
            "FILE",
            type=click.Path(dir_okay=False, path_type=Path),
            callback=_text_of_file,
        ),
        _option("code_url", "Run a zip that Ray downloads, and send no folder.", "URL"),
        _option("upload", "Run an earlier upload, and send no folder.", "ID"),
        _option("git_commit", "The commit to record. By default the folder's.", "HASH"),
    ],
    "Workers": [
        _count("workers", "How many. Usually 1. With 0, tasks run on the head."),
        *_resources("worker"),
        _switch("worker_reclaimed", "Run them on reclaimed capacity."),
        _repeated("worker_groups", "A whole group, as name=gpu,replicas=2,gpus=1 or as JSON.", "FIELDS", _group),
        _switch("autoscaling", "Between each group's min_replicas and max_replicas."),
    ],
    "The head": [
        _switch("run_on_head", "Run tasks on the head too."),
        *_resources("head"),
        _option("head_gpu_resource", "As the nodes call it, such as amd.com/gpu."),
        *_pods("head"),
    ],
    "The submitter pod": _quantities("submitter"),
    "All pods": [*_pods("pod"), _option("service_account", "One that an operator has allowed.")],
    "Queues and the cluster": [
        _option("local_queue", "Kueue's LocalQueue."),
        _option("queue", "Volcano's queue."),
        _switch("gang", "Start all pods together or none, by koord-scheduler."),
        _option("elastic_quota", "Koordinator's quota."),
        _option("submission_mode", "KubeRay's. By default HTTPMode with --ray-cluster, or else K8sJobMode.", "MODE"),
        _option("service_type", "Of the head's Service.", "TYPE"),
        _switch("token_auth", "Ray's token authentication."),
        _option("redis_address", "A Redis in which the head keeps its state.", "HOST:PORT"),
        _option("redis_secret", "The Secret with its password."),
        _option("redis_secret_key", "The key in that Secret.", "KEY"),
    ],
}
OPTIONS = {str(option.name): option for options in SECTIONS.values() for option in options}


class JobCommand(click.Command):
    """Takes every field of a job, and lists those options under their headings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += OPTIONS.values()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [each for each in self.get_params(ctx) if isinstance(each, click.Option) and each.name not in OPTIONS]
        for heading, options in [("Options", own), *SECTIONS.items()]:
            with formatter.section(heading):
                formatter.write_dl(list(filter(None, (option.get_help_record(ctx) for option in options))), col_max=40)


_CONTAINER = r"template\.spec\.containers\[0\]"
# The end of a path in the RayJob, and its field. The first that fits decides. {role} is `head` or `worker`.
_FIELD_OF_PATH = {
    r"^metadata\.name": "name",
    r"^metadata\.namespace": "namespace",
    r"^metadata\.labels.+kueue.+queue-name.*": "local_queue",
    r"^metadata\.labels.+priority-class.*": "priority",
    r"^spec\.clusterSelector": "ray_cluster",
    r"^spec\.entrypoint": "entrypoint",
    r"^spec\.activeDeadlineSeconds": "deadline",
    r"^spec\.backoffLimit": "retries",
    r"^spec\.shutdownAfterJobFinishes": "shutdown",
    r"^spec\.ttlSecondsAfterFinished": "shutdown_after",
    r"\.rayVersion": "ray_version",
    r"\.enableInTreeAutoscaling": "autoscaling",
    r"\.authOptions": "token_auth",
    r"\.serviceType": "service_type",
    r"\.serviceAccountName": "service_account",
    r"\.imagePullSecrets": "pull_secret",
    r"\.image": "image",
    r"\.envFrom": "pod_env_from",
    r"\.(volumes|volumeMounts)": "pod_volumes",
    r"\.nodeSelector": "pod_node_selector",
    r"\.tolerations": "pod_tolerations",
    r"(workerGroupSpecs|^worker_groups)\[[1-9]\d*\]": "worker_groups",
    r"submitterPodTemplate\..+\.(?P<bound>request|limit)s\.(?P<resource>cpu|memory)": "submitter_{resource}_{bound}",
    r"\.(replicas|minReplicas|maxReplicas)": "workers",
    rf"{_CONTAINER}\.resources\.(?P<bound>request|limit)s\.(?P<resource>cpu|memory)": "{role}_{resource}_{bound}",
    rf"{_CONTAINER}\.resources\..*(gpu|mig-).*": "{role}_gpus",
    r"^worker_groups\[0\]\.(?P<rest>size|gpus|gpu_kind|shared_memory|reclaimed|(cpu|memory)_\w+)": "worker_{rest}",
}


def as_written(options: Iterable[str], project: Iterable[str] = ()) -> dict[str, str]:
    """For each field that the user gave, the option or the key of raydeck.toml that gave it."""
    in_file = {name: f"{PROJECT_FILE}: {name}" for name in project}
    typed = {name: OPTIONS[name].opts[0] for name in options if name in OPTIONS}
    written: dict[str, str] = {}
    for places in (in_file, typed):
        short = [name for name in BOTH_BOUNDS if name in places]
        written |= {f"{name}_{end}": places[name] for name in short for end in ("request", "limit")} | places
    return written


def in_terms_of_options(finding: Finding, written: Mapping[str, str]) -> tuple[str, str]:
    """Where a finding is, and its fix. They stay as the console gave them if no option fits."""
    place = _place_of(finding.field, written)
    # Only a patch of which every part has an option can be given as options.
    steps = [(OPTIONS.get(_field_of(_dotted(step["path"]))), step.get("value")) for step in finding.patch]
    pairs = [f"{option.opts[0]} {shlex.quote(str(value))}" for option, value in steps if option]
    if steps and all(option and type(value) in (str, int) for option, value in steps):
        return place, f"{finding.fix} Try {' '.join(dict.fromkeys(pairs))}".strip()
    return place, finding.fix


def _place_of(path: str, written: Mapping[str, str]) -> str:
    field = _field_of(path)
    if (groups := written.get("worker_groups")) and field.startswith("worker"):
        if not (inside := re.fullmatch(r"worker_groups\[(\d+)\]\.(.+)", path)):
            return groups
        return f"{groups}: {inside[2]} of group {int(inside[1]) + 1}"
    if field in written:
        return written[field]
    # The message names requirements.txt, which is installed without being asked for.
    if field == "use_requirements":
        return ""
    if pod := re.search(r"(?:(head)GroupSpec|workerGroupSpecs\[0\])\.template$", path):
        return "the head" if pod[1] else "the workers"
    others = {"entrypoint": "the command", "namespace": "--namespace", "files": "--dir", "kind": ""}
    return OPTIONS[field].opts[0] if field in OPTIONS else others.get(field, path)


def _field_of(path: str) -> str:
    for pattern, template in _FIELD_OF_PATH.items():
        if found := re.search(rf"(?:{pattern})([.\[]|$)", path):
            return template.format(role="head" if "headGroupSpec" in path else "worker", **found.groupdict())
    return re.split(r"[.\[]", path)[0]


def _dotted(pointer: str) -> str:
    steps = (f"[{step}]" if step.isdigit() else f".{step.replace('~1', '/')}" for step in pointer.split("/")[1:])
    return "".join(steps).removeprefix(".")
