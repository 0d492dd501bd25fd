"""Keeping a job's command and requirements in step with its script and its upload."""

import posixpath
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from rest_framework.exceptions import ValidationError

from console.core.documents import read_mapping
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Refused, refusal
from console.kube.nested import mapping_at, text_at
from console.kube.objects import Object
from console.web.forms.serializers import findings_of, text_of
from ray_mgmt.core.serializer_fields import requirements_in
from ray_mgmt.core.shell_syntax import syntax_in
from ray_mgmt.create.drafts.edit import ClusterFacts, Edit
from ray_mgmt.create.drafts.scripts import SCRIPT_NAME
from ray_mgmt.create.drafts.submitter import has_other_code, is_own_folder

_INTERPRETER = re.compile(r"python[\d.]*|bash|sh")
_PROGRAM_ENDINGS = (".py", ".sh")


def files_of(values: Mapping[str, Any], facts: ClusterFacts) -> list[str] | None:
    """The files of the job's working folder. None if the console no longer has the upload."""
    typed = [SCRIPT_NAME] if values["script"] else []
    if not values["upload"]:
        return typed
    code = facts.code(values["upload"])
    return [*typed, *code.files] if code else None


def default_command(files: Collection[str]) -> str:
    programs = [name for name in files if name.endswith(".py") and "/" not in name]
    main = SCRIPT_NAME if SCRIPT_NAME in programs else programs[0] if len(programs) == 1 else ""
    return main and f"python {shlex.quote(main)}"


def whole_for_ray(command: str) -> str:
    """KubeRay pastes a command into the submitter's script, which would itself run whatever follows `&&` or `;`."""
    syntax = syntax_in(command)
    # Ray's CLI quotes only words with a space, and does so in a way that expands variables early. Pre-flight warns.
    can_wrap = " " in command and not syntax & {"open", "expansion"}
    return f"bash -c {shlex.quote(command)}" if "operator" in syntax and can_wrap else command


def check_command(spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    """Refuses a command that runs a file which the working folder lacks."""
    if not edit.changes("entrypoint", "script", "upload") or (files := files_of(edit.after, facts)) is None:
        return
    folder = text_at(read_mapping(text_at(spec, "runtimeEnvYAML")), "working_dir")
    pod = mapping_at(spec, "submitterPodTemplate", "spec")
    if (folder and not is_own_folder(folder)) or has_other_code(pod, script_is_known=bool(edit["script"])):
        return
    gone = set(files_of(edit.before, facts) or ()) - set(files)
    missing = [name for name in _programs_named(edit["entrypoint"]) if name in gone]
    if files and (program := _program_run(edit["entrypoint"])) and program not in files:
        missing.append(program)
    if missing:
        args = {"name": missing[0][:200], "command": default_command(files)}
        message = (
            _("The command runs %(name)s, which is not among the job's files. Change it, or empty it for: %(command)s")
            if args["command"]
            else _("The command runs %(name)s, which is not among the job's files.")
        )
        raise refusal("entrypoint", message % args, "not-among-files")


def requirements_of(digest: str, facts: ClusterFacts) -> list[str]:
    """Raises Refused if the upload's requirements.txt cannot be installed."""
    code = facts.code(digest) if digest else None
    try:
        return requirements_in(text_of(code.requirements)) if code else []
    except ValidationError as error:
        raise refusal("use_requirements", f"requirements.txt: {findings_of(error.detail)[0].message}") from None


def requirements_go_with(values: Mapping[str, Any], new_upload: str, facts: ClusterFacts) -> bool:
    """Whether the job lists just the requirements of an upload that is being replaced."""
    if values["pip"] and values["upload"] != new_upload:
        with suppress(Refused):
            return bool(values["pip"] == requirements_of(values["upload"], facts))
    return False


def with_uploads_requirements(edit: Edit, facts: ClusterFacts) -> Edit:
    """With the upload's requirements.txt as `pip`, unless the author lists requirements or has declined it."""
    if edit["pip"] or not edit.changes("upload", "pip", "use_requirements"):
        return edit
    chosen = edit["use_requirements"]
    if chosen or (chosen is None and not declines_requirements(edit.before, facts)):
        return Edit(edit.before, {**edit.after, "pip": requirements_of(edit["upload"], facts)})
    return edit


def declines_requirements(values: Mapping[str, Any], facts: ClusterFacts) -> bool:
    """Whether the job installs nothing, though its upload has requirements."""
    try:
        return not values["pip"] and bool(requirements_of(values["upload"], facts))
    except Refused:
        return True


def unused_requirements(values: Mapping[str, Any], facts: ClusterFacts) -> list[Finding]:
    """A finding if the job lists its own requirements, so that its upload's requirements.txt is not installed."""
    if not (values.get("upload") and values["pip"]):
        return []
    with suppress(Refused):
        if set(requirements_of(values["upload"], facts)) <= set(values["pip"]):
            return []
    message = _("This list is installed, and the upload's requirements.txt is not. Empty the list to install that.")
    return [Finding(code="own-requirements", severity=Severity.INFO, field="pip", message=message)]


def unused_script(values: Mapping[str, Any]) -> list[Finding]:
    """A finding if a script was typed beside an upload, and the command runs one of the upload's own files."""
    if not (values.get("upload") and values["script"]) or _program_run(values["entrypoint"]) in ("", SCRIPT_NAME):
        return []
    message = _("The script becomes main.py, but the command runs %(name)s from the upload, which is unchanged.")
    text = message % {"name": _program_run(values["entrypoint"])[:200]}
    return [Finding(code="script-unused", severity=Severity.WARNING, field="script", message=text)]


def _program_run(command: str) -> str:
    """The file of a plain `python FILE` or `bash FILE`, if it is looked for in the working folder."""
    try:
        interpreter, *arguments = [word for word in shlex.split(command) if word != "-u"]
    except ValueError:
        return ""
    program = posixpath.normpath(arguments[0]) if arguments else ""
    is_plain = program.endswith(_PROGRAM_ENDINGS) and not re.search(r"^(-|/|~|\.\./)|[$`*?{\[]", program)
    return program if _INTERPRETER.fullmatch(interpreter) and is_plain else ""


def _programs_named(command: str) -> list[str]:
    """Anywhere in it, as after `torchrun` or inside `bash -c`, and the files that `-m` would run."""
    words = [posixpath.normpath(word) for word in re.findall(r"""[^\s'";&|()=]+""", command)]
    modules = [module.replace(".", "/") for module in re.findall(r"\s-m\s+([\w.]+)", command)]
    named = [word for word in words if word.endswith(_PROGRAM_ENDINGS)]
    return [*named, *(module + ending for module in modules for ending in (".py", "/__main__.py"))]
