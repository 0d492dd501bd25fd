"""Ray's runtime environment, of a job or of a Serve application, to and from the form's values."""

from console.core.documents import read_documents
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.kube.nested import mapping_at, put, text_at, updated
from console.kube.objects import Object, dig
from ray_mgmt.core.serializer_fields import editable_pairs
from ray_mgmt.create.drafts.edit import Edit, Values, refusal

FIELDS = ("env", "pip", "code_url")


def embedded(text: str) -> Object | None:
    """The mapping in a field that holds YAML as text. None if it holds something else."""
    try:
        documents = [document.data for document in read_documents(text)] or [{}]
    except Refused:
        return None
    return documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else None


def embedded_for_change(text: str, field: str, key: str) -> Object:
    if (mapping := embedded(text)) is None:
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
