"""What all commands share: help by purpose, the choice of cluster and namespace, and how they end on an error."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import get_completion_class

from raydeck.cli.terminal import Terminal
from raydeck.errors import RaydeckError, Unavailable

if TYPE_CHECKING:
    from raydeck.client import Client

FAILED, REFUSED, INTERRUPTED = 1, 2, 130
COMPLETION_VARIABLE = "_RAYDECK_COMPLETE"


class Program(click.Group):
    def __init__(self, sections: Mapping[str, Sequence[click.Command]]) -> None:
        super().__init__(
            "raydeck",
            [command for commands in sections.values() for command in commands],
            help="Run Ray on Kubernetes.",
            epilog="Start with: raydeck login URL, then raydeck job submit -- python train.py",
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
        )
        self._sections = sections
        eager: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False}
        self.params.append(click.Option(["--version"], callback=_print_version, help="Show the version.", **eager))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{command.name:12}", command.get_short_help_str(100)) for command in commands])


def _print_version(ctx: click.Context, _parameter: click.Parameter, is_asked: bool) -> None:
    if is_asked and not ctx.resilient_parsing:
        from importlib import metadata

        found = (each for name in ("raydeck-client", "raydeck") for each in metadata.distributions(name=name))
        click.echo(next((each.version for each in found), "unknown"))
        ctx.exit()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands and jobs' names.

    \b
    In ~/.bashrc:  eval "$(raydeck completion bash)"
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(ctx.find_root().command, {}, "raydeck", COMPLETION_VARIABLE).source())


class Session:
    """What a command is given for its shared options."""

    def __init__(self, cluster: str | None, namespace: str | None, terminal: Terminal) -> None:
        self.cluster, self.namespace, self.terminal = cluster, namespace, terminal

    def client(self, project: str | None = ".", retry_for: float = 600) -> "Client":
        from raydeck.client import Client

        client = Client(cluster=self.cluster, namespace=self.namespace, progress=self.terminal, retry_for=retry_for)
        if project and not (self.cluster and self.namespace):
            client.use_project(project)
        return client


def with_session(command: Callable[..., int | None]) -> Callable[..., None]:
    """The command takes a Session first, and may return an exit code."""

    @click.option(
        "--cluster", metavar="NAME", help="The Kubernetes cluster. By default the saved one, or your only one."
    )
    @click.option("-n", "--namespace", metavar="NAME", help="By default the saved one, or your only one.")
    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @functools.wraps(command)
    def run(cluster: str | None, namespace: str | None, as_json: bool, **given: Any) -> None:
        terminal = Terminal(as_json)
        try:
            code = command(Session(cluster, namespace, terminal), **given)
        except RaydeckError as error:
            terminal.error(error)
            code = REFUSED
            # Once a job may exist, a pipeline must not take this for a refusal and submit another.
            if terminal.job and (terminal.job_exists or (isinstance(error, Unavailable) and not error.status)):
                terminal.say_how_to_come_back()
                code = FAILED
        except KeyboardInterrupt:
            terminal.say("")
            if terminal.job:
                terminal.say_how_to_come_back()
            code = INTERRUPTED
        sys.exit(code)

    return run
