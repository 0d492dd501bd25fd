"""Pull secrets. A chart that makes its own namespace leaves no time to put them there, so they are copied in."""

from collections.abc import Iterator

from addons.releases.desired_state import DesiredState
from addons.releases.release import Release
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import pick


def check_pull_secrets(release: Release, desired: DesiredState) -> Iterator[Finding]:
    """Only a warning, since the nodes may have credentials of their own."""
    source = desired.addon.release_namespace or desired.namespace
    for name in desired.settings["pull_secrets"]:
        if not any(release.client.find(kinds.SECRET, namespace, name) for namespace in {source, desired.namespace}):
            message = _("There is no Secret called “%(name)s” in %(namespace)s.") % {"name": name, "namespace": source}
            yield Finding(code="secret-missing", severity=Severity.WARNING, field="pull_secrets", message=message)


def copy_pull_secrets(release: Release, desired: DesiredState) -> None:
    client, source = release.client, desired.addon.release_namespace
    if source in {"", desired.namespace}:
        return
    for secret in filter(None, (client.find(kinds.SECRET, source, name) for name in desired.settings["pull_secrets"])):
        if client.find(kinds.NAMESPACE, "", desired.namespace) is None:
            namespace = {"apiVersion": "v1", "kind": kinds.NAMESPACE.name, "metadata": {"name": desired.namespace}}
            client.create(kinds.NAMESPACE, release.with_helm_metadata(namespace))
        metadata = {"name": secret["metadata"]["name"], "namespace": desired.namespace}
        client.apply(kinds.SECRET, {**pick(secret, "apiVersion", "kind", "type", "data"), "metadata": metadata})
