"""How a higher layer, such as the sandbox, adds a process to `raydeck up`.

It calls `register` from its `AppConfig.ready()`. Once the database is migrated, the launcher calls the function, which
returns the process to run, returns None to stay out, or raises `LaunchError` to stop the start-up.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

SandboxChoice = Literal["auto", "yes", "no"]


@dataclass(frozen=True)
class Process:
    """Something to supervise. It runs in a session of its own, with no standard input.

    SIGTERM asks it to stop; it also gets that when the launcher dies. After `stop_seconds` its process group is
    killed. An extra process that exits with 0 is left alone, and after any other exit it is restarted.
    """

    name: str
    argv: Sequence[str]
    stop_seconds: float = 10
    env: Mapping[str, str] = field(default_factory=dict)


class Terminal(Protocol):
    @property
    def interactive(self) -> bool:
        """Whether someone is there to answer."""

    def say(self, message: str) -> None: ...

    def confirm(self, question: str, *, default: bool = True) -> bool:
        """Ask yes or no. With nobody to ask, the answer is `default`."""


ExtraProcess = Callable[[SandboxChoice, Terminal], Process | None]

_extra_processes: list[ExtraProcess] = []


def register(extra: ExtraProcess) -> None:
    if extra not in _extra_processes:
        _extra_processes.append(extra)


def registered() -> list[ExtraProcess]:
    return list(_extra_processes)
