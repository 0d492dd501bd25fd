"""A script that is typed into the form, which reaches the pods in a ConfigMap of its own."""

import ast
import platform
import re

from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube import kinds
from console.kube.nested import text_at
from console.kube.objects import Object
from ray_mgmt.create.drafts.edit import ClusterFacts, Code, Edit
from ray_mgmt.create.drafts.pods import SCRIPT_VOLUME, named, ray_container, set_named

SCRIPT_NAME = "main.py"
_LONGEST_PARSED = 100_000
"""In characters. A syntax tree can take some hundred times the memory of its text."""


def read_script(pod: Object, others: list[Object]) -> str:
    return text_at(_holder(pod, others), "data", SCRIPT_NAME)


def store_script(pod: Object, others: list[Object], edit: Edit) -> str:
    """Puts its ConfigMap among `others` and gives the name; none if there is no script. `pod` mounts the old one."""
    holder = _holder(pod, others)
    if not edit["script"]:
        if edit.before["script"]:
            others.remove(holder)
            return ""
        # The ConfigMap is in the cluster and was not brought along.
        return _mounted(pod)
    if not holder:
        others.append(holder := {"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, "metadata": {}, "data": {}})
    if edit.changes("name", "script"):
        holder["metadata"] |= {"name": f"{edit['name'] or 'unnamed'}-script"}
        holder["data"] = {**holder["data"], SCRIPT_NAME: edit["script"]}
    return text_at(holder, "metadata", "name")


def mount_script(pod: Object, config_map: str, folder: str) -> None:
    """As a single file, since a ConfigMap's folder also holds Kubernetes' own links."""
    mount = {"mountPath": f"{folder}/{SCRIPT_NAME}", "subPath": SCRIPT_NAME}
    if _mounted(pod) != config_map:
        set_named(pod, "volumes", SCRIPT_VOLUME, {"configMap": {"name": config_map}} if config_map else None)
        set_named(ray_container(pod), "volumeMounts", SCRIPT_VOLUME, mount if config_map else None)


def script_faults(script: str, import_path: str = "") -> list[Finding]:
    """What would otherwise show only once a Ray cluster has started. Warnings, as the image's Python may be newer."""
    if message := _syntax_error(script):
        return [Finding(code="script-syntax", severity=Severity.WARNING, field="script", message=message)]
    wanted = re.fullmatch(r"main[:.](\w+)", import_path)
    if not (script and wanted) or re.search(rf"\b{wanted[1]}\b|\bimport\s*\*", script):
        return []
    message = _("The import path is %(path)s, but the script has nothing called %(name)s.")
    names = {"path": import_path, "name": wanted[1]}
    return [Finding(code="not-in-script", severity=Severity.WARNING, field="script", message=message % names)]


def _syntax_error(script: str) -> str:
    if len(script) > _LONGEST_PARSED:
        return ""
    try:
        ast.parse(script.removeprefix("\ufeff"))
    except SyntaxError as error:
        message = _("Python %(version)s cannot read line %(line)d of the script: %(reason)s")
        return message % {"version": platform.python_version(), "line": error.lineno or 1, "reason": error.msg}
    except (MemoryError, RecursionError, ValueError):
        # The parser's own limits, which say nothing sure about the image's Python.
        pass
    return ""


def _mounted(pod: Object) -> str:
    return text_at(named(pod, "volumes", SCRIPT_VOLUME), "configMap", "name")


def _holder(pod: Object, others: list[Object]) -> Object:
    config_maps = (obj for obj in others if obj["kind"] == kinds.CONFIG_MAP.name and text_at(obj, "data", SCRIPT_NAME))
    return next((obj for obj in config_maps if text_at(obj, "metadata", "name") == _mounted(pod)), {})


def new_upload(edit: Edit, facts: ClusterFacts) -> Code | None:
    """The upload that the edit names, if that has changed. It must not clash with the script."""
    if not (edit.changes("upload") and edit["upload"]):
        return None
    if (code := facts.code(edit["upload"])) is None:
        raise refusal("upload", _("The console does not have this upload. Upload the files again."))
    if edit["script"] and SCRIPT_NAME in code.files:
        raise refusal("script", _("The upload has a main.py of its own. Remove one of the two."))
    return code
