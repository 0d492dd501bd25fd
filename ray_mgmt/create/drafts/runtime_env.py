"""Ray's runtime environment, of a job or of a Serve application, to and from the form's values."""

from console.core.documents import read_mapping
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube.nested import mapping_at, put, text_at, updated
from console.kube.objects import Object, dig
from ray_mgmt.core.serializer_fields import editable_pairs
from ray_mgmt.create.drafts.edit import Edit, Values

FIELDS = ("env", "pip", "code_url")


def embedded_for_change(text: str, field: str, key: str) -> Object:
    if (mapping := read_mapping(text)) is None:
        raise refusal(field, _("This belongs in %(key)s, which is not a YAML mapping. Mend that first.") % {"key": key})
    return mapping


def read_runtime(runtime: Object) -> Values:
    packages, folder = dig(runtime, *_pip_path(runtime)), text_at(runtime, "working_dir")
    return {
        "env": editable_pairs(mapping_at(runtime, "env_vars")),
        "pip": [str(line) for line in packages] if isinstance(packages, list) else [],
        "code_url": folder if "://" in folder else "",
    }


def write_runtime(runtime: Object, edit: Edit) -> None:
    if edit.changes("code_url"):
        put(runtime, "working_dir", edit["code_url"])
    if edit.changes("pip"):
        put(runtime, _pip_path(runtime) if edit["pip"] else "pip", edit["pip"])
    if edit.changes("env"):
        put(runtime, "env_vars", updated(mapping_at(runtime, "env_vars"), edit.before["env"], edit["env"]))


def _pip_path(runtime: Object) -> tuple[str, ...]:
    return ("pip", "packages") if isinstance(runtime.get("pip"), dict) else ("pip",)
