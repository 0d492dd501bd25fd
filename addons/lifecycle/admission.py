"""Checking by dry runs that a change has left the cluster able to create pods, and the add-on's own objects."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypedDict

from django.utils import timezone

from addons.releases.release import Release
from console.core.messages import gettext as _
from console.core.messages import join
from console.core.problems import explain_blockage
from console.kube import kinds
from console.kube.admission import Blockage, check_admission, trial_pod, webhooks_for
from console.operations.run import Empty, Run, StepFailed

BLOCKED_FOR = timedelta(seconds=15)
"""A webhook's certificate and its Service's routes can lag behind its pod."""
_ADMITTED_FOR = timedelta(seconds=4)
"""Until those have caught up, a call fails at once and is ignored, which looks like success."""


class AdmissionMemo(TypedDict, total=False):
    blocked_before: list[str]
    """The `_marks` of what was in the way before the change."""
    blocked_since: str
    admitted_since: str


def note_earlier_blockages(run: Run, release: Release) -> list[str]:
    """Logs and returns what blocks admission before the change.

    It checks twice, since one slow answer would excuse whatever the change does.
    """
    found = dict(_blockages(release)) and dict(_blockages(release))
    for kind, blockage in found.items():
        run.log(join(_("Before the change:"), explain_blockage(blockage, kind)))
    return [mark for kind, blockage in found.items() for mark in _marks(kind, blockage)]


def fail_if_blocking(run: Run[Empty, AdmissionMemo], release: Release) -> None:
    """Fails the step if, while the add-on's pods start, one of its webhooks blocks new pods in the cluster."""
    if release.addon.traces.webhooks:
        caused = _new(run, list(_blockages(release)))
        _judge(run, release, [item for item in caused if any(hook.served for hook in _own(release, item[1]).webhooks)])
        run.remember({"admitted_since": "", "blocked_since": run.memo.get("blocked_since", "") if caused else ""})


def await_admission(run: Run[Empty, AdmissionMemo], release: Release) -> list[str]:
    """Returns once nothing new is in the way, with a line for the log about what was so before and still is."""
    found = list(_blockages(release))
    caused = _new(run, found)
    # The two periods above end the wait.
    if _judge(run, release, caused) < _ADMITTED_FOR and (caused or release.addon.traces.webhooks):
        run.wait(_("Checking that the cluster still creates pods."), limit=timedelta.max)
    return [join(_("As before the change:"), explain_blockage(blockage, kind)) for kind, blockage in found]


def unreached_webhooks(run: Run[Empty, AdmissionMemo], release: Release) -> list[str]:
    """A warning for each webhook that the API server does not reach.

    Where a firewall refuses at once, pods are silently created without it. Call it after `await_admission`.
    """
    missed = [
        hook
        for name, pod in release.addon.refused_pods.items()
        if check_admission(release.client, kinds.POD, pod) is None
        for hook in webhooks_for(release.client, kinds.POD, pod, only=name)
        if hook.served
    ]
    if missed and timezone.now() - datetime.fromisoformat(run.memo["admitted_since"]) < BLOCKED_FOR:
        run.wait(_("Checking that the API server reaches its webhooks."), limit=timedelta.max)
    message = _(
        "But the API server does not reach its webhook %(name)s, so new pods are created without it. "
        "Let the control plane reach TCP port %(port)s of the pods behind %(address)s."
    )
    return [message % {"name": hook.name, "port": hook.port, "address": hook.address} for hook in missed]


def _judge(run: Run[Empty, AdmissionMemo], release: Release, caused: list[tuple[str, Blockage]]) -> timedelta:
    """Raises StepFailed once the way has been blocked for long enough. Returns for how long it has been clear."""
    now = timezone.now()
    if not caused:
        run.remember({"admitted_since": run.memo.get("admitted_since") or now.isoformat()})
        clear_for = now - datetime.fromisoformat(run.memo["admitted_since"])
        if clear_for >= _ADMITTED_FOR:
            run.remember({"blocked_since": ""})
        return clear_for
    run.remember({"admitted_since": "", "blocked_since": run.memo.get("blocked_since") or now.isoformat()})
    if now - datetime.fromisoformat(run.memo["blocked_since"]) > BLOCKED_FOR:
        kind, blockage = caused[0]
        raise StepFailed(explain_blockage(own if (own := _own(release, blockage)).webhooks else blockage, kind))
    return timedelta()


def _blockages(release: Release) -> Iterator[tuple[str, Blockage]]:
    """What webhooks block, by kind. A slow API server, or a policy that refuses the trial object, does not count."""
    for obj in (trial_pod(), *release.addon.trial_objects):
        kind = release.client.kind_of(obj)
        if not (kind and (blockage := check_admission(release.client, kind, obj)) and blockage.webhooks):
            continue
        if blockage.reason != "refused" or (kind == kinds.POD and _own(release, blockage).webhooks):
            yield kind.name, blockage


def _own(release: Release, blockage: Blockage) -> Blockage:
    ours = (release.namespace, release.name)
    return replace(blockage, webhooks=[hook for hook in blockage.webhooks if hook.release == ours])


def _marks(kind: str, blockage: Blockage) -> set[str]:
    """Keys for comparing blockages before and after. A time-out names no webhook, so an earlier one excuses any."""
    return {kind} if blockage.reason == "timeout" else {f"{kind}/{hook.name}" for hook in blockage.webhooks}


def _new(run: Run[Empty, AdmissionMemo], found: list[tuple[str, Blockage]]) -> list[tuple[str, Blockage]]:
    before = set(run.memo.get("blocked_before", []))
    return [(kind, blockage) for kind, blockage in found if _marks(kind, blockage) - before]
