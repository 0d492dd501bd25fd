"""The real `raydeck up`, run for a test."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from console.core.paths import PROJECT_DIR, pid_file
from console.kube.subprocesses import end_with_parent
from console.provisioning.programs import HELM, REDIS
from tests.support.programs import provided

# These say where programs and charts come from. Any other setting of the developer's could point at real data.
INHERITED_SETTINGS = {"RAYDECK_CACHE_DIR", "RAYDECK_CONDA_CHANNEL", "RAYDECK_CHARTS_DIR"}
NOT_INHERITED = ("RAYDECK_", "DJANGO_SETTINGS_MODULE", "KUBERNETES_SERVICE_", "FORCE_COLOR")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class RunningConsole:
    """`with RunningConsole(tmp_path) as console:` gives a console that is ready. It can be started again once stopped.

    In `env`, None removes a variable. `program` is an installed `raydeck` to run in place of the checkout's,
    and `script` stands in for `manage.py`.
    """

    def __init__(self, folder, env=None, sandbox="no", *, host="127.0.0.1", port=None, program=None, script=None):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = port or free_port()
        self.url = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{self.port}"
        self.env = self._environment(env or {})
        self.data_dir = Path(self.env["RAYDECK_DATA_DIR"])
        self.sign_in_link = None
        self.process = None
        self._program = [str(program)] if program else [sys.executable, str(script or PROJECT_DIR / "manage.py")]
        self._args = ["up", "--host", host, "--port", str(self.port), "--sandbox", sandbox]
        self._log = self.folder / "up.log"

    def __enter__(self):
        provided(REDIS)
        provided(HELM)
        self.spawn()
        try:
            self.wait_for_output("Ctrl-C stops it", timeout=240)
        except BaseException:
            self.stop()
            raise
        link = re.search(rf"^ +({re.escape(self.url)}/\S+)$", self.output, re.MULTILINE)
        self.sign_in_link = link and link[1]
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def output(self):
        """All that the latest start has printed."""
        return self._log.read_text(errors="replace")

    def spawn(self):
        """Start it without waiting until it is ready."""
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self._argv(*self._args),
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=_as_from_a_terminal(),
            )

    def wait_for_output(self, text, timeout=60):
        deadline = time.monotonic() + timeout
        while True:
            over = self.process.poll() is not None or time.monotonic() > deadline
            if text in self.output:
                return
            if over:
                raise AssertionError(f"raydeck up did not print {text!r}:\n{self.output}")
            time.sleep(0.05)

    def run(self, *args, input=None):
        """Run `raydeck ARGS...` on the same data, however it ends."""
        return subprocess.run(
            self._argv(*args),
            env=self.env,
            cwd=self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=180,
            preexec_fn=end_with_parent(),
        )

    def manage(self, *args, input=None):
        """What `raydeck ARGS...` prints. It must succeed."""
        result = self.run(*args, input=input)
        assert result.returncode == 0, f"raydeck {args} exited with {result.returncode}:\n{result.stderr}"
        return result.stdout

    def pid_of(self, name):
        """The id of web, worker, beat, watcher or redis; None while it waits for a restart."""
        try:
            return int(pid_file(self.data_dir, name).read_text())
        except (FileNotFoundError, ValueError):
            return None

    def stop(self, signal_number=signal.SIGTERM):
        """Stop it and return its exit status."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(timeout=180)
        finally:
            self.process.kill()

    def _argv(self, *args):
        return [*self._program, *map(str, args)]

    def _environment(self, overrides):
        kubeconfig = self.folder / "empty-kubeconfig"
        kubeconfig.touch()
        variables = {
            name: value
            for name, value in os.environ.items()
            if name in INHERITED_SETTINGS or not name.startswith(NOT_INHERITED)
        }
        variables |= {
            "RAYDECK_DATA_DIR": self.folder / "data",
            "KUBECONFIG": kubeconfig,
            "RAYDECK_CHART_MIRROR": f"http://127.0.0.1:{free_port()}",
            **overrides,
        }
        return {name: str(value) for name, value in variables.items() if value is not None}


def _as_from_a_terminal():
    """Even if the tests themselves run under nohup."""
    tie = end_with_parent()

    def prepare():
        if tie:
            tie()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    return prepare
