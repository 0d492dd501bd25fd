"""What `raydeck up` shows: a spinner and colour on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.prompt import Confirm
from rich.text import Text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # rich would exit on the spot, and the processes still have to be stopped in order.
        self.quiet = True


class RichTerminal:
    def __init__(self, *, json_lines: bool = False) -> None:
        self._json_lines = json_lines
        self._console = _Console(soft_wrap=True, highlight=False, markup=False, emoji=False)

    @property
    def interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()

    def say(self, message: str, style: str = "") -> None:
        self._print(Text(message, style))

    def relay(self, name: str, line: str) -> None:
        # A JSON line stays one, for whatever collects it.
        bare = self._json_lines and line.startswith("{")
        self._print(Text.assemble(("" if bare else f"{name:<7} | ", "dim"), Text.from_ansi(line)))

    def confirm(self, question: str, *, default: bool = True) -> bool:
        if not self.interactive:
            return default
        try:
            return Confirm.ask(Text(question), console=self._console, default=default)
        except EOFError:
            return False

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        if not self._console.is_terminal:
            self.say(f"{title}...")
            yield
            return
        started = time.monotonic()
        columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
        with Progress(*columns, console=self._console, transient=True) as progress:
            progress.add_task(title, total=None)
            yield
        self._print(Text.assemble(("✓ ", "green"), title, (f" {time.monotonic() - started:.1f} s", "dim")))

    def _print(self, text: Text) -> None:
        # After a hang-up there is no terminal to write to.
        with suppress(OSError):
            self._console.print(text)
