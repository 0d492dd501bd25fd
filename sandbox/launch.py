"""Whether `raydeck up` starts the sandbox."""

from django.utils.translation import gettext_noop

from console.clusters.models import Cluster
from console.core.command_errors import LaunchError
from console.core.messages import gettext
from console.kube import local_config
from console.launcher.extra_processes import Process, SandboxChoice, Terminal
from console.launcher.processes import raydeck_argv
from sandbox.core import host
from sandbox.core.layout import state_dir
from sandbox.models import Sandbox


def sandbox_process(choice: SandboxChoice, terminal: Terminal) -> Process | None:
    """The sandbox's process for `raydeck up` to supervise, or None, with the reason recorded."""
    if choice == "yes" and (obstacle := host.why_unsupported()):
        raise LaunchError(obstacle)
    if reason := _why_skipped(choice) or host.why_unsupported() or _why_declined(terminal):
        Sandbox.record(state=Sandbox.State.NOT_STARTED, step="", message=gettext(reason))
        return None
    terminal.say("Starting the sandbox, a Kubernetes cluster on this machine; the Clusters page shows its progress.")
    Sandbox.record(state=Sandbox.State.STARTING, step=Sandbox.Step.PROGRAMS, message="")
    return Process("sandbox", raydeck_argv("sandbox", "--supervised"), stop_seconds=45)


def _why_skipped(choice: SandboxChoice) -> str | None:
    if choice == "no":
        return gettext_noop("The console was started with --sandbox no.")
    if choice == "yes":
        return None
    own = Sandbox.current().own_cluster
    if (Cluster.objects.exclude(pk=own.pk) if own else Cluster.objects.all()).exists():
        return gettext_noop("Another cluster was already registered; --sandbox yes starts the sandbox beside it.")
    if any(path.resolve() != state_dir() / "kubeconfig" for path in local_config.kubeconfig_paths()):
        return gettext_noop("This machine has a kubeconfig; --sandbox yes starts the sandbox all the same.")
    return None


def _why_declined(terminal: Terminal) -> str | None:
    if packages := host.missing_packages():
        terminal.say(f"The sandbox will install these system packages with apt-get: {', '.join(packages)}.")
        if not terminal.confirm("Install them and start the sandbox?"):
            return gettext_noop("Installing its system packages was declined.")
    return None
