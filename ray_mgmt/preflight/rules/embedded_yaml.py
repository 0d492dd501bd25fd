"""YAML inside a string, as runtimeEnvYAML and serveConfigV2 are. Nothing reads it until a cluster is running."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from console.core.documents import plain_text, read_documents
from console.core.findings import Finding
from console.core.json_patch import patched_text
from console.core.messages import gettext as _
from console.core.problems import Refused
from ray_mgmt.core.manifest_field import ManifestField, error_if

# Each patch costs several readings of the text.
_MOST_PATCHES, _LONGEST_PATCHED = 10, 20_000


def check_embedded(
    field: ManifestField, code: str, rules: Callable[[ManifestField], Iterable[Finding]]
) -> Iterator[Finding]:
    """The findings are at the outer field. They say where inside it, and their patches replace its whole text."""
    try:
        documents = read_documents(field.text)
    except Refused as refusal:
        cause = refusal.findings[0]
        message, fix = _("In line %(line)s of this text: %(cause)s"), cause.fix or _("Correct it.")
        finding = replace(field.error(code, message, "", line=cause.line or 1, cause=cause.message), fix=fix)
        # The operator lets the last of two equal keys win.
        yield error_if(cause.code != "yaml-duplicate-key", finding)
        return
    if documents and not isinstance(documents[0].data, dict):
        fix = _("Write “key: value” lines, after a | that follows the field's name.")
        yield field.error(code, _("This text must be a YAML mapping."), fix)
    elif documents:
        for count, inner in enumerate(rules(ManifestField(documents[0].data, documents[0]))):
            mendable = inner.patch and count < _MOST_PATCHES and len(field.text) <= _LONGEST_PATCHED
            patch = field.set(patched_text(plain_text(field.text), documents[0], inner.patch)) if mendable else []
            message = f"{inner.field[:200]}: {inner.message}" if inner.field else inner.message
            outer = field.error(inner.code, "", "", patch)
            yield replace(outer, severity=inner.severity, message=message, fix=inner.fix)
