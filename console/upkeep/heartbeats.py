"""Heartbeats. Each process records them from its main loop, so one that hangs stops sending them too."""

import logging
import os
import socket
import time
import uuid
from datetime import timedelta

from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from console.core import keys
from console.core.command_errors import one_line
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.paths import release
from console.upkeep import liveness
from console.upkeep.models import Process

logger = logging.getLogger(__name__)

SECONDS = 4
SILENCE = timedelta(seconds=liveness.SILENCE_SECONDS)
_KEPT = timedelta(hours=1)


def alive(within: timedelta = SILENCE) -> QuerySet[Process]:
    return Process.objects.filter(seen_at__gte=timezone.now() - within)


def process_counts() -> dict[str, int]:
    roles = list(alive().values_list("role", flat=True))
    return {role: roles.count(role) for role in Process.Role.values}


class Heartbeater:
    def __init__(self, role: Process.Role) -> None:
        host = socket.gethostname()
        self.name = f"{host}:{os.getpid()}:{uuid.uuid4().hex[:8]}"
        self._fields = {"role": role, "host": host, "release": release(), "started_at": timezone.now()}
        self._file = liveness.heartbeat_file(role)
        self._due = 0.0

    def send(self) -> None:
        """Records a heartbeat if one is due. A failure of the database or the disk is only logged."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + SECONDS
        try:
            self._record()
        except (Error, OSError) as error:
            logger.warning("Could not give a sign of life: %s", one_line(error))
            connection.close()
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch()
        except OSError as error:
            logger.warning("`raydeck alive` will fail: %s", error)

    def end(self) -> None:
        try:
            Process.objects.filter(name=self.name).delete()
            self._file.unlink(missing_ok=True)
        except (Error, OSError) as error:
            logger.warning("Could not sign off: %s", one_line(error))

    def _record(self) -> None:
        fields = {"seen_at": timezone.now(), "key": keys.encryption_keys()[0].fingerprint}
        if not Process.objects.filter(name=self.name).update(**fields):
            Process.objects.filter(seen_at__lt=timezone.now() - _KEPT).delete()
            Process.objects.create(name=self.name, **self._fields, **fields)


def missing_process_findings(counts: dict[str, int]) -> list[Finding]:
    messages = {
        "worker": _("No worker is running, so changes to clusters wait in the queue."),
        "watcher": _("No watcher is running, so pages may be out of date and jobs' logs are not being saved."),
        "beat": _("No beat is running, so schedules do not fire and interrupted operations do not carry on."),
    }
    fix = _("An administrator can find the cause with “raydeck doctor”.")
    return [
        Finding(code=f"no-{role}", severity=Severity.WARNING, message=message, fix=fix)
        for role, message in messages.items()
        if not counts[role]
    ]
