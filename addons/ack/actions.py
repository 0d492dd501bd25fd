"""What people can do about ACK's migrations. All of it needs the operator role."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

from django.urls import reverse

from addons.ack.components import NEW_CONFIG, OLD_CONFIG, SYSTEM
from addons.ack.facts import old_configs, read_facts
from addons.ack.marketplace import content_of, from_marketplace, in_the_way
from addons.ack.resource_controller import from_resource_controller
from addons.ack.steps import Migration
from addons.leftovers.copies import portable
from addons.releases.status import AddonState
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Missing, asking_cluster, refusal
from console.kube.client import Client
from console.kube.kinds import CONFIG_MAP
from console.kube.objects import Object
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed


class RecreateParams(TypedDict):
    namespace: str
    """Of the old ConfigMap."""


def check_migrations(access: Access, state: AddonState) -> list[Migration]:
    with _asking(access, state) as client:
        facts = read_facts(client)
    return [from_marketplace(facts), from_resource_controller(facts)]


def back_up(access: Access, state: AddonState, namespace: str) -> tuple[str, str]:
    """A file name and its YAML."""
    with _asking(access, state) as client:
        old = _old_config(client, namespace)
    which = {"namespace": old["metadata"]["namespace"]}
    access.audit("addon.ack-config.download", state.addon.target, cluster=state.cluster, after=which)
    return f"{OLD_CONFIG}.yaml", portable(old)


def recreate_config(access: Access, state: AddonState, namespace: str) -> Operation:
    with _asking(access, state) as client:
        old, existing = _old_config(client, namespace), client.find(CONFIG_MAP, SYSTEM, NEW_CONFIG)
    if existing and (obstacle := in_the_way(existing, old)):
        raise Conflict(obstacle)
    which = {"namespace": old["metadata"]["namespace"]}
    return start(
        access,
        RECREATE,
        state.cluster,
        role=Role.OPERATOR,
        target=state.addon.target,
        title=_("Recreate %(old)s as %(new)s") % {"old": OLD_CONFIG, "new": NEW_CONFIG},
        params=RecreateParams(namespace=which["namespace"]),
        link=reverse("ack-migrations", args=[state.cluster.name]),
        after=which,
    )


@contextmanager
def _asking(access: Access, state: AddonState) -> Iterator[Client]:
    access.require(Role.OPERATOR, state.cluster)
    with asking_cluster(), client_for(state.cluster) as client:
        yield client


def _old_config(client: Client, namespace: str) -> Object:
    """The namespace may be left out if only one has it."""
    found = [item for item in old_configs(client) if namespace in {"", item["metadata"]["namespace"]}]
    if not found:
        raise Missing(_("No ConfigMap %(name)s was found.") % {"name": OLD_CONFIG})
    if found[1:]:
        names = ", ".join(item["metadata"]["namespace"] for item in found)
        message = _("Several namespaces have it. Name one of: %(names)s.") % {"names": names}
        raise refusal("namespace", message, "several-configs")
    return found[0]


def _recreate(run: Run[RecreateParams]) -> None:
    namespace = run.params["namespace"]
    names = {"old": f"{namespace}/{OLD_CONFIG}", "new": f"{SYSTEM}/{NEW_CONFIG}"}
    if (old := run.client.find(CONFIG_MAP, namespace, OLD_CONFIG)) is None:
        raise StepFailed(_("%(old)s no longer exists.") % names)
    if (existing := run.client.find(CONFIG_MAP, SYSTEM, NEW_CONFIG)) is None:
        # Created and not applied, so that one which appears meanwhile is not overwritten.
        metadata = {"namespace": SYSTEM, "name": NEW_CONFIG}
        run.client.create(
            CONFIG_MAP, {"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata, **content_of(old)}
        )
    elif obstacle := in_the_way(existing, old):
        raise StepFailed(obstacle)
    run.say(_("%(new)s has the data of %(old)s.") % names)


RECREATE = Procedure("addon.ack-config", steps=(Step("recreate", gettext_lazy("Create the ConfigMap"), _recreate),))
