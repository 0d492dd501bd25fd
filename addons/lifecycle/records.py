"""Writes a release's `Installation` and `Change` rows."""

from django.db import transaction

from addons.releases.desired_state import DesiredState
from addons.releases.models import Change, Installation, Origin
from addons.releases.release import Release, title_of
from console.kube.objects import Object, dig
from console.operations.run import Run
from console.sealed import Sealed


def record(run: Run, release: Release, desired: DesiredState, origin: Origin, controllers: list[Object]) -> None:
    """Stores a state that works, as the present one and in the history."""
    revision = max(revision.number for revision in release.history())
    with transaction.atomic():
        run.lease.renew()
        installation = store(run, release, desired, origin, controllers)
        Installation.objects.filter(pk=installation.pk).update(revision=revision)
        facts = {"revision": revision, "version": desired.version, "overrides": installation.overrides}
        Change.objects.update_or_create(installation=installation, operation=run.operation, defaults=facts)


def record_rollback(run: Run, release: Release, to: int) -> None:
    """A rollback is a new revision, which matches what is stored if the one it went back to did."""
    matching = Installation.objects.filter(cluster=run.cluster, addon=release.addon.name, revision__gte=to)
    matching.update(revision=release.last_good())


def store(run: Run, release: Release, desired: DesiredState, origin: Origin, controllers: list[Object]) -> Installation:
    return Installation.objects.update_or_create(
        cluster=run.cluster,
        addon=desired.addon.name,
        defaults={
            "release": release.name,
            "release_namespace": release.namespace,
            "namespace": desired.namespace,
            "version": desired.version,
            "overrides": Sealed.of(desired.overrides),
            "origin": origin,
            "expected": [title_of(item) for item in controllers if dig(item, "spec", "replicas") != 0],
        },
    )[0]
