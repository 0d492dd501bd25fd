import logging
import signal
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from sandbox import service
from sandbox.cluster import claimed_machine
from sandbox.core.commands import EXPECTED_FAILURES
from sandbox.models import Sandbox

logger = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Command(BaseCommand):
    help = "Run a two-node Kubernetes cluster on this machine, until stopped, and add it to the console."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--supervised",
            action="store_true",
            help="For raydeck up: after a failure, record it and exit with 0, so as not to be started again.",
        )

    def handle(self, *args: Any, supervised: bool, **options: Any) -> None:
        try:
            Sandbox.current()
        except DatabaseError as error:
            raise CommandError(f"The database is not ready ({error}); run raydeck up once.") from error
        # Only noted: an exception from a handler could land anywhere, and be lost or cut the cleaning short.
        received: list[int] = []
        for stop_signal in _STOP_SIGNALS:
            signal.signal(stop_signal, lambda number, _: received.append(number))
        # Started by hand beside a running sandbox, this must leave that one's record alone.
        owns_record = supervised
        try:
            with claimed_machine():
                owns_record = True
                service.serve(self._say, lambda: bool(received))
        except service.Stopped:
            Sandbox.record(state=Sandbox.State.STOPPED, step="", message="")
        except Exception as error:
            if not isinstance(error, EXPECTED_FAILURES):
                logger.exception("The sandbox failed")
            message = str(error) or repr(error)
            if owns_record:
                Sandbox.record(state=Sandbox.State.FAILED, message=message)
            if not supervised:
                raise CommandError(message) from error
            self._say(message)

    def _say(self, message: str) -> None:
        self.stdout.write(message)
        self.stdout.flush()
