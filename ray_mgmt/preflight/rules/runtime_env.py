"""Ray's runtime environment, of a job or of a Serve application."""

import posixpath
import re
from collections.abc import Collection, Iterator

from console.core.documents import NOT_TEXT_IN_GO
from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core.kuberay_version import format_version, version_in
from ray_mgmt.core.manifest_field import ManifestField, check_embedded, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, ray_tag
from ray_mgmt.core.requirements import conda_package, is_own_project, is_relative_path
from ray_mgmt.preflight.rules.mounts import mount_of
from ray_mgmt.preflight.rules.offers import device_limits
from ray_mgmt.preflight.rules.schema import closest

_CODE = "runtime-env"
_KEYS = {
    "py_modules", "py_executable", "java_jars", "working_dir", "conda", "pip", "uv", "container", "excludes", "config",
    "env_vars", "worker_process_setup_hook", "nsight", "rocprof_sys", "image_uri",
}  # fmt: skip
_PIP_KEYS = {"packages", "pip_check", "pip_version", "pip_install_options"}
_RAY_PIN = re.compile(r"ray(?:\[[\w, -]*\])? ?== ?(\d+\.\d+\.\d+)")
# Folders of the machine where the list was made. Any other may be on the namespace's volume.
_LOCAL_FILE = re.compile(r"[\w.\[\],-]+ *@ *file://(/(?:home/(?!ray/)|root/|tmp/|opt/conda/)[^\s$]+)")
_HTTP_SINCE = (2, 56)
# Known to work there. Between 2.52 and that, it gets a warning.
_LOCAL_SINCE = (2, 61)
_SCHEMES = ("https", "http", "s3", "gs", "azure", "abfss", "file", "gcs")


def _of_job(ray: RayManifest) -> Iterator[Finding]:
    yield from check_embedded(ray.job["runtimeEnvYAML"], _CODE, lambda env: check_runtime_env(ray, env))


def check_runtime_env(ray: RayManifest, env: ManifestField) -> Iterator[Finding]:
    yield from ignored_keys(_CODE, env, _KEYS)
    yield from _variables(env["env_vars"])
    yield from _references(ray, env["env_vars"])
    yield from _visible_devices(ray, env["env_vars"])
    for key in ("pip", "uv"):
        yield from _packages(ray, env[key])
    for dependency in env.at("conda", "dependencies"):
        yield from (finding for package in dependency["pip"] for finding in _local_package(ray, package))
    if len(managers := [env[key] for key in ("pip", "conda", "uv") if env[key].given]) > 1:
        yield managers[1].error(_CODE, _("Ray takes only one of pip, conda and uv."), _("Keep one of them."))
    if env["py_modules"].given and not isinstance(env["py_modules"].value, list):
        yield env["py_modules"].error(_CODE, _("This must be a list."), _("Begin each item with “- ”."))
    if (timeout := env.at("config", "setup_timeout_seconds")).given and not (
        timeout.number > 0 or timeout.number == -1
    ):
        patch = timeout.set(int(timeout.text)) if re.fullmatch(r"[1-9][0-9]{0,8}", timeout.text) else []
        fix = _("Write it without quotes or a unit.")
        yield timeout.error(_CODE, _("This must be a number of seconds above zero, or -1."), fix, patch)
    for source in filter(None, [env["working_dir"], *env["py_modules"]]):
        yield from _source(ray, source)
    for image in (env[key] for key in ("image_uri", "container") if env[key] and not ray.newer_ray):
        if managers or env["working_dir"] or env["py_modules"]:
            message = _("With an image of its own, a runtime environment can have only env_vars and config.")
            yield image.error(_CODE, message, _("Build the rest into the image."))


def ignored_keys(
    code: str, mapping: ManifestField, known: set[str], explained: Collection[str] = ()
) -> Iterator[Finding]:
    """Ray takes any key, for its plugins' sake, so only one that looks like a slip is worth a word."""
    for entry in mapping.entries()[:100]:
        if entry.key not in known and entry.key not in explained and (meant := closest(entry.key, known)):
            message, fix = _("Ray does not know this key, and ignores it."), _("Did you mean %(meant)s?")
            yield entry.warning(code, message, fix, entry.move(mapping[meant]), meant=meant)
        elif entry.key == "runtime_env" and "env_vars" in known:
            yield entry.warning(
                code, _("Ray does not know this key, and ignores it."), _("Move its content up a level.")
            )


def _variables(variables: ManifestField) -> Iterator[Finding]:
    if variables and not isinstance(variables.value, dict):
        yield variables.error(
            _CODE, _("This must be a mapping."), _("Write “NAME: value” lines under it, with no dash.")
        )
    for value in variables.entries():
        if value["valueFrom"] or value["secretKeyRef"]:
            message = _("Ray takes only text as a variable's value, and cannot read a Secret.")
            yield value.error(_CODE, message, _("Move the variable to the env of each group's Ray container."))
        elif not isinstance(value.value, str) or NOT_TEXT_IN_GO.match(value.document.bare.get(value.field, "")):
            message = _("Ray takes only text as a variable's value, and would refuse this once the cluster is up.")
            patch = [] if isinstance(value.value, dict | list) else value.set(value.spelling)
            yield value.error(_CODE, message, _("Put it in quotes."), patch)


def _references(ray: RayManifest, variables: ManifestField) -> Iterator[Finding]:
    """Where there is a submitter, its command is another matter."""
    for value in variables.entries() if ray.service or ray.mode == "HTTPMode" else ():
        if found := re.fullmatch(r"\$\(([A-Z_][A-Z0-9_]*)\)", value.text):
            message = _("Kubernetes fills in $(NAME) only in a container, so Ray would get this text as it is.")
            fix = _("Remove the line. Ray's processes have the variables of their container.")
            yield value.warning(_CODE, message, fix, value.remove() if found[1] == value.key else [])


def _visible_devices(ray: RayManifest, variables: ManifestField) -> Iterator[Finding]:
    """Ray looks up a task's GPU by its position in the list. An empty one is a way to keep some code off the GPUs."""
    if not (variable := variables["CUDA_VISIBLE_DEVICES"]).text:
        return
    if any("_NOSET_" in entry.key for entry in variables.entries()):
        return
    listed = variable.text.split(",")
    for group in ray.groups:
        count = sum(amount for name, amount in device_limits(group).items() if name.startswith("nvidia.com/"))
        is_beyond = any(re.fullmatch("[0-9]{1,4}", item.strip()) and int(item) >= count for item in listed)
        is_left_alone = any("_NOSET_" in item["name"].text for item in ray_container(group)["env"])
        if count and variable.text != "-1" and (len(listed) < count or is_beyond) and not is_left_alone:
            message = _(
                "Ray picks each task's GPU from this list, and it does not match a pod's %(count)g, numbered from 0. "
                "Tasks would fail, or share one GPU."
            )
            fix = _("Remove the variable. Kubernetes chooses the pod's devices, and Ray sets it for each task.")
            yield variable.warning("visible-devices", message, fix, variable.remove(), count=count)
            return


def _has_own_image(ray: RayManifest) -> bool:
    image = (ray.submitter.at("spec", "containers", 0) or ray_container(ray.head))["image"]
    return bool(image) and not ray_tag(image)


def _packages(ray: RayManifest, packages: ManifestField) -> Iterator[Finding]:
    if isinstance(packages.value, dict):
        unknown = packages.key == "pip" and packages.value.keys() - _PIP_KEYS
        if unknown or not packages["packages"].given:
            fix = _("Write a list of requirements, or put that list under packages.")
            yield packages.error(_CODE, _("Ray cannot read these packages."), fix)
        packages = packages["packages"]
    lines = [line.strip() for line in packages.text.splitlines() if line.strip()]
    if len(lines) > 1 or (packages.text and not re.search(r"\.(txt|in)\Z|/", packages.text)):
        message = _("Ray takes a single text here for the path of a requirements file.")
        patch = packages.set(lines if len(lines) > 1 else packages.text.split())
        yield packages.error(_CODE, message, _("Write a list."), patch)
    elif packages.text and _has_own_image(ray):
        message = _("Ray reads this file from the image where the job is submitted, not from the working directory.")
        yield packages.info(_CODE, message, _("Nothing needs to change if it is there."))
    elif packages.text:
        message = _("Ray looks for this file where the job is submitted, not in the working directory.")
        fix = _("List the requirements themselves.")
        yield packages.warning(_CODE, message, fix)
    running = ray.ray_version if ray.makes_cluster else ()
    for package in packages:
        if not isinstance(package.value, str):
            yield package.error(_CODE, _("A requirement must be text."), _("Write it as in numpy==2.1.0."))
        elif local := list(_local_package(ray, package)):
            yield from local
        elif single := re.fullmatch(r"([\w.\[\],-]+) ?= ?(\d[\w.*]*)", package.text):
            patch = package.set(f"{single[1]}=={single[2]}")
            yield package.error(_CODE, _("pip does not know a single =."), _("Write ==."), patch)
        elif (pin := _RAY_PIN.fullmatch(package.text)) and running and version_in(pin[1]) != running:
            message = _("The cluster has Ray %(running)s, and a runtime environment may not change that.")
            patch = package.set(package.text.replace(pin[1], format_version(running)))
            yield package.warning(_CODE, message, _("Ask for %(running)s."), patch, running=format_version(running))


def _local_package(ray: RayManifest, package: ManifestField) -> Iterator[Finding]:
    if requirement := conda_package(package.text):
        message = _("This line is from a conda environment, and pip cannot install it here.")
        patch = package.set(requirement)
        yield package.error(_CODE, message, _("Write %(tidy)s."), patch, tidy=requirement)
    elif (found := _LOCAL_FILE.fullmatch(package.text[:1000])) and _is_in_no_pod(ray, found[1]):
        message = _("This names a file that is neither in Ray's image nor on a volume.")
        yield package.warning(_CODE, message, _("Name the package and its version, or mount the file in every group."))
    elif is_own_project(package.text):
        message = _("pip does not run in the working directory, so it cannot install the project itself.")
        fix = _("Write its dependencies here instead. Modules at the top of the working directory need no installing.")
        yield package.warning(_CODE, message, fix)
    elif is_relative_path(package.text):
        message = _("pip does not run in the working directory, so it does not find this file.")
        yield package.warning(_CODE, message, _("List the requirements themselves."))


def _is_in_no_pod(ray: RayManifest, path: str) -> bool:
    containers = [ray_container(group) for group in ray.groups]
    is_bare = (ray_tag(item["image"]) and not (mount_of(item, path) or item["command"]) for item in containers)
    return bool(containers) and all(is_bare)


def _local_source(ray: RayManifest, source: ManifestField) -> Iterator[Finding]:
    """`ray job submit` reads it in the submitter's container, and uploads it to the cluster."""
    head, own = ray_container(ray.head), ray.submitter.at("spec", "containers", 0)
    path = posixpath.join(own["workingDir"].text, source.text)
    if mount_of(own, path) or own["command"]:
        return
    is_mounted = mount_of(head, posixpath.join(head["workingDir"].text, source.text))
    if is_mounted or (not own and ray_tag(head["image"])):
        message = _("A local path is read in the submitter, which has the head's image but none of its volumes.")
        fix = _("Mount it in a submitterPodTemplate too, or give the https://, s3:// or gs:// address of a zip file.")
        yield source.warning(_CODE, message, fix)
    elif not own:
        message = _("A local path is read in the submitter, so it has to be in the head's image.")
        yield source.info(_CODE, message, _("Nothing needs to change if it is."))


def _source(ray: RayManifest, source: ManifestField) -> Iterator[Finding]:
    scheme, separator, rest = source.text.partition("://")
    fix = _("Give the https://, s3:// or gs:// address of a zip file.")
    if not separator and (ray.service or ray.mode == "HTTPMode"):
        if ray.makes_cluster and not ray_tag(ray_container(ray.head)["image"]):
            fix = _("For code that is in the image, remove this and name its folder as PYTHONPATH under env_vars.")
        yield source.error(_CODE, _("Ray takes only an address here, not a local path."), fix)
    elif not separator and ray.mode in ("K8sJobMode", "SidecarMode"):
        yield from _local_source(ray, source)
    elif scheme == "local" and ray.ray_version >= _LOCAL_SINCE:
        return
    elif separator and scheme.lower() not in _SCHEMES:
        finding = source.error(_CODE, _("Ray cannot fetch from %(scheme)s://."), fix, scheme=scheme)
        yield error_if(not ray.newer_ray, finding)
    elif separator and scheme.lower() == "http" and ray.ray_version < _HTTP_SINCE:
        finding = source.error(_CODE, _("Ray fetches from http:// only from 2.56 on."), fix)
        # The version of an existing cluster is not in this manifest.
        yield error_if(bool(ray.ray_version), finding)
    elif separator and not re.search(r"\.(zip|whl)([?#]|\Z)", rest):
        yield error_if(not ray.newer_ray, source.error(_CODE, _("Ray fetches only .zip and .whl files."), fix))


RULES = (_of_job,)
