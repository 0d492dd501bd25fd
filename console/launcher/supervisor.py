"""Keeps processes running, shows their output, and stops them in order. All of it happens on the calling thread."""

import select
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from types import FrameType

from console.core.command_errors import LaunchError
from console.core.paths import pid_file
from console.core.terminal import RichTerminal
from console.launcher.child import Child, describe_exit
from console.launcher.extra_processes import Process

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_READY_WITHIN_SECONDS = 120
_DEATHS_BEFORE_GIVING_UP = 3
_LONGEST_DELAY_SECONDS = 30
# A process that lasted this long was healthy, so its back-off starts afresh.
_STEADY_SECONDS = 60


class Tier(IntEnum):
    """In the order of stopping, so that each process stops before those that it depends on."""

    CONSOLE = 1
    EXTRA = 2
    """The extra processes of higher layers, such as the sandbox."""
    REDIS = 3


def restart_delay(deaths_in_a_row: int) -> int:
    return min(1 << (deaths_in_a_row - 1), _LONGEST_DELAY_SECONDS)


@dataclass
class _Slot:
    process: Process
    tier: Tier
    inherited_fds: Sequence[int]
    child: Child | None = None
    deaths_in_a_row: int = 0
    restart_at: float | None = None


class Supervisor:
    def __init__(self, terminal: RichTerminal, data_dir: Path) -> None:
        self._terminal = terminal
        self._data_dir = data_dir
        self._slots: dict[str, _Slot] = {}
        self._hurried = False

    def run(self, begin: Callable[[], None]) -> None:
        """Calls `begin`, and supervises what it starts until a signal comes. Whatever happens, it stops them all."""
        interrupts = Interrupts(on_second_ctrl_c=self.hurry)
        try:
            interrupts.install()
            begin()
            # Python drops an exception raised inside a finalizer, so the interrupt alone may not end this.
            while not interrupts.stopping:
                self.poll(0.25)
        except KeyboardInterrupt:
            self._terminal.say("\nStopping...")
        finally:
            interrupts.stopping = True
            self.stop()
        self._terminal.say("Raydeck has stopped.")

    def start(self, process: Process, tier: Tier, inherited_fds: Sequence[int] = ()) -> None:
        slot = self._slots[process.name] = _Slot(process, tier, inherited_fds)
        self._spawn(slot)

    def deaths_in_a_row(self, name: str) -> int:
        return self._slots[name].deaths_in_a_row

    def wait_for(self, name: str, why_not_ready: Callable[[], str | None]) -> None:
        deadline = time.monotonic() + _READY_WITHIN_SECONDS
        while reason := why_not_ready():
            self.poll(0.1)
            if self.deaths_in_a_row(name) >= _DEATHS_BEFORE_GIVING_UP:
                raise LaunchError(f"The {name} process exits as soon as it starts; see the lines above.")
            if time.monotonic() > deadline:
                raise LaunchError(f"The {name} process was not ready within {_READY_WITHIN_SECONDS} s ({reason}).")

    def poll(self, seconds: float) -> None:
        """Wait up to `seconds` for output, show it, and restart what is due."""
        self._relay_output(seconds)
        for slot in self._slots.values():
            if slot.child and (status := slot.child.exit_status()) is not None:
                self._plan_restart(slot, slot.child, status)
            elif slot.restart_at is not None and time.monotonic() >= slot.restart_at:
                self._spawn(slot)

    def stop(self) -> None:
        for tier in Tier:
            slots = [slot for slot in self._slots.values() if slot.tier is tier]
            asked_at = time.monotonic()
            for slot in slots:
                if slot.child:
                    slot.child.ask_to_stop()
            while any(slot.child for slot in slots):
                self._relay_output(0.05)
                for slot in slots:
                    overdue = self._hurried or time.monotonic() - asked_at > slot.process.stop_seconds
                    if slot.child and (overdue or slot.child.exit_status() is not None):
                        self._reap(slot, slot.child)

    def hurry(self) -> None:
        """Have `stop` wait for nothing. Safe in a signal handler."""
        self._hurried = True

    def _spawn(self, slot: _Slot) -> None:
        # If the launcher is killed, only an extra process has anything to tidy. The others must clear the way for the
        # next start at once, and a worker that was merely asked would wait for its task.
        slot.child = Child(slot.process, slot.inherited_fds, tidies_up=slot.tier is Tier.EXTRA)
        slot.restart_at = None
        pid_file(self._data_dir, slot.process.name).write_text(f"{slot.child.pid}\n")

    def _plan_restart(self, slot: _Slot, child: Child, status: int) -> None:
        self._reap(slot, child)
        if status == 0 and slot.tier is Tier.EXTRA:
            return
        was_steady = time.monotonic() - child.started_at > _STEADY_SECONDS
        slot.deaths_in_a_row = 1 if was_steady else slot.deaths_in_a_row + 1
        delay = restart_delay(slot.deaths_in_a_row)
        slot.restart_at = time.monotonic() + delay
        self._terminal.say(f"{slot.process.name} {describe_exit(status)}; restarting it in {delay} s.", "yellow")

    def _reap(self, slot: _Slot, child: Child) -> None:
        child.kill()
        for line in [*child.read_lines(), *child.read_lines()]:  # what is in the pipe, then an unfinished last line
            self._terminal.relay(slot.process.name, line)
        child.output.close()
        slot.child = None
        pid_file(self._data_dir, slot.process.name).unlink(missing_ok=True)

    def _relay_output(self, seconds: float) -> None:
        children = {name: slot.child for name, slot in self._slots.items() if slot.child}
        select.select([child.output for child in children.values() if not child.output.closed], [], [], seconds)
        for name, child in children.items():
            for line in child.read_lines():
                self._terminal.relay(name, line)


class Interrupts:
    """The first signal raises KeyboardInterrupt wherever the launcher is. None after it breaks into the stopping."""

    def __init__(self, on_second_ctrl_c: Callable[[], None]) -> None:
        self._on_second_ctrl_c = on_second_ctrl_c
        self.stopping = False

    def install(self) -> None:
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._handle)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        if not self.stopping:
            self.stopping = True
            raise KeyboardInterrupt
        if number == signal.SIGINT:
            self._on_second_ctrl_c()
