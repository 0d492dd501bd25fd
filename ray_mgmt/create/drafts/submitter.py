"""A job's submitter pod, and how the job's spec names its uploaded code.

The code is unpacked in the submitter pod, and `ray job submit` hands it to the cluster. That works on any Ray cluster,
and needs no way from a pod to the console. A small upload gets there in a ConfigMap, and a large one from the watcher.
A job in HTTPMode has no such pod, so it names a package that the console has put into the head.
"""

import copy
import re

from console.core.documents import read_mapping
from console.core.problems import Refused
from console.kube.nested import items_at, mapping_at, put, text_at
from console.kube.objects import Object, dig
from ray_mgmt.core.kuberay_version import DEFAULT_SUBMITTER
from ray_mgmt.create.drafts.edit import Code, Edit, Values
from ray_mgmt.create.drafts.pods import (
    CODE_VOLUME,
    QUANTITIES,
    SCRIPT_VOLUME,
    named,
    ray_container,
    requests_above_limits,
    set_named,
    set_variable,
)

CODE_FOLDER = "/raydeck/job"
PART_BYTES = 1_000_000
RECEIVER_PREFIX, RECEIVER_PORT = "receive-code-", 8266
SIZE = {f"submitter_{name}": path for name, path in QUANTITIES.items()}
_PARTS, _UNPACKED, _UNPACK = "raydeck-upload", CODE_VOLUME, "unpack-code"
_PARTS_FOLDER = "/raydeck/upload"
_FOLLOWED = ("imagePullSecrets", "serviceAccountName", "nodeSelector", "tolerations")
_PART_NAME = re.compile(r"code-([0-9a-f]{24})-\d+")
_RECEIVER_NAME = re.compile(rf"{RECEIVER_PREFIX}([0-9a-f]{{24}})")
# Ray's own have 16 or 40 digits.
_PACKAGE_URI = re.compile(r"gcs://_ray_pkg_([0-9a-f]{24})\.zip")
# Python is the one program that every Ray image is sure to have.
_UNPACKER = f"""\
import io, pathlib, zipfile
parts = sorted(pathlib.Path("{_PARTS_FOLDER}").glob("part-*"))
zipfile.ZipFile(io.BytesIO(b"".join(part.read_bytes() for part in parts))).extractall("{CODE_FOLDER}")
"""
# It takes nothing but the zip with the given digest, so whoever else reaches its port gains nothing.
RECEIVER = """\
import hashlib, http.server, io, signal, sys, zipfile
digest, folder, port = sys.argv[1:]
class Handler(http.server.BaseHTTPRequestHandler):
    timeout = 60
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
    def do_PUT(self):
        content = self.rfile.read(min(abs(int(self.headers["Content-Length"])), 2**27))
        is_right = f"sha256:{hashlib.sha256(content).hexdigest()}".startswith(digest)
        if is_right:
            zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
        self.do_GET()
        if is_right or (not content and self.client_address[0] == "127.0.0.1"):
            sys.exit(0 if is_right else "The Raydeck console does not have this code. Upload it again.")
signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
signal.signal(signal.SIGALRM, lambda *_: sys.exit("The Raydeck console did not send the code. Is it running?"))
signal.alarm(1800)
http.server.HTTPServer(("", int(port)), Handler).serve_forever()
"""


def new_submitter() -> Object:
    return {"restartPolicy": "Never", "containers": [copy.deepcopy(DEFAULT_SUBMITTER)]}


def needs_more_than_default(head: Object) -> bool:
    """The operator's own submitter takes the head's image, and nothing that it needs to pull or place it."""
    return any(map(head.get, _FOLLOWED))


def follow_head(pod: Object, old: Object, new: Object) -> None:
    """Copies the head's new image and placement to the submitter, wherever it had the head's old ones."""
    for key in _FOLLOWED:
        if pod.get(key) == old.get(key):
            put(pod, key, copy.deepcopy(new.get(key)))
    for container in (ray_container(pod), _unpacker(pod)):
        if container and container.get("image") == dig(old, "containers", 0, "image"):
            put(container, "image", dig(new, "containers", 0, "image"))


def read_size(pod: Object) -> Values:
    container = mapping_at(pod, "containers", 0) or DEFAULT_SUBMITTER
    return {name: text_at(container, *path) for name, path in SIZE.items()}


def write_size(pod: Object, edit: Edit) -> None:
    """A pod is as large as its largest init container, so the one that unpacks the code follows."""
    if findings := list(requests_above_limits(edit, "submitter_")):
        raise Refused(findings)
    for container in filter(None, (ray_container(pod), _unpacker(pod))) if edit.changes(*SIZE) else ():
        for name in filter(edit.changes, SIZE):
            put(container, SIZE[name], edit[name])


def part_name(digest: str, index: int) -> str:
    return f"code-{digest}-{index}"


def upload_of_part(config_map: str) -> str:
    found = _PART_NAME.fullmatch(config_map)
    return found[1] if found else ""


def upload_of_receiver(container: str) -> str:
    found = _RECEIVER_NAME.fullmatch(container)
    return found[1] if found else ""


def package_name(digest: str) -> str:
    return f"_ray_pkg_{digest}.zip"


def upload_of_package(uri: str) -> str:
    found = _PACKAGE_URI.fullmatch(uri)
    return found[1] if found else ""


def is_own_folder(working_dir: str) -> bool:
    """Whether it is the job's script or upload."""
    return working_dir == CODE_FOLDER or bool(upload_of_package(working_dir))


def upload_in_head(job: Object) -> str:
    text = text_at(job, "spec", "runtimeEnvYAML")
    return upload_of_package(text_at(read_mapping(text), "working_dir")) if "_ray_pkg_" in text else ""


def sent_upload(job: Object) -> str:
    """The id of the upload that the console has to send, since no ConfigMap holds it."""
    receiver = text_at(_unpacker(mapping_at(job, "spec", "submitterPodTemplate", "spec")), "name")
    return upload_of_receiver(receiver) or upload_in_head(job)


def upload_of(job: Object) -> str:
    sources = items_at(
        named(mapping_at(job, "spec", "submitterPodTemplate", "spec"), "volumes", _PARTS), "projected", "sources"
    )
    return upload_of_part(text_at(sources, 0, "configMap", "name")) or sent_upload(job)


def _unpacker(pod: Object) -> Object:
    containers = items_at(pod, "initContainers")
    return next(
        (item for item in containers if item.get("name") == _UNPACK or upload_of_receiver(text_at(item, "name"))), {}
    )


def mount_upload(pod: Object, code: Code | None) -> None:
    mount_digest(pod, code.digest if code else "", is_sent=code is not None and code.size > PART_BYTES)


def mount_digest(pod: Object, digest: str, *, is_sent: bool) -> None:
    """An empty digest removes the upload. With `is_sent` it comes from the watcher, and else from a ConfigMap."""
    container, unpacked = ray_container(pod), {"mountPath": CODE_FOLDER}
    set_named(pod, "initContainers", text_at(_unpacker(pod), "name") or _UNPACK, None)
    set_named(pod, "volumes", _PARTS, None)
    unpacker = {
        "image": container.get("image"),
        "resources": copy.deepcopy(container.get("resources", {})),
        "volumeMounts": [{"name": _UNPACKED, **unpacked}],
    }
    if digest and not is_sent:
        set_named(pod, "volumes", _PARTS, {"projected": {"sources": [{"configMap": {"name": part_name(digest, 0)}}]}})
        mounts = [{"name": _PARTS, "mountPath": _PARTS_FOLDER}, {"name": _UNPACKED, **unpacked}]
        set_named(
            pod, "initContainers", _UNPACK, unpacker | {"command": ["python", "-c", _UNPACKER], "volumeMounts": mounts}
        )
    elif digest:
        command = ["python", "-c", RECEIVER, f"sha256:{digest}", CODE_FOLDER, str(RECEIVER_PORT)]
        set_named(pod, "initContainers", RECEIVER_PREFIX + digest, unpacker | {"command": command})
    set_named(pod, "volumes", _UNPACKED, {"emptyDir": {}} if digest else None)
    set_named(container, "volumeMounts", _UNPACKED, unpacked if digest else None)
    # Ignore files were applied to the upload. Ray would also apply them to a typed script, which is meant to arrive.
    set_variable(container, "RAY_RUNTIME_ENV_IGNORE_GITIGNORE", {"value": "1"} if digest else None)


def has_other_code(pod: Object, *, script_is_known: bool) -> bool:
    """Whether a spec that was written by hand mounts files into the working folder that the console cannot see."""
    known = (_UNPACKED, SCRIPT_VOLUME) if script_is_known else (_UNPACKED,)
    others = (mount for mount in items_at(pod, "containers", 0, "volumeMounts") if mount.get("name") not in known)
    return any(text_at(mount, "mountPath").startswith(CODE_FOLDER) for mount in others)
