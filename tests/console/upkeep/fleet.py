"""Two of each process, started with `raydeck serve` on a real PostgreSQL and a real Redis."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg
import urllib3

from console.core import readiness
from console.core.paths import PROJECT_DIR
from console.kube.subprocesses import end_with_parent
from console.launcher import redis_server
from console.provisioning.programs import HELM, REDIS
from tests.support.console import RunningConsole, free_port
from tests.support.programs import provided
from tests.support.waiting import eventually

ROLES = ("web", "worker", "beat", "watcher")
ALIVE = "seen_at > now() - interval '15 seconds'"
METRICS_TOKEN = "a-token-for-prometheus"


class Fleet:
    """Processes go by names such as `worker-0`."""

    def __init__(self, folder, database):
        self.folder, self.database, self.processes = folder, database, {}
        self._socket = redis_server.place_socket(folder / "redis.sock")
        settings = {
            "RAYDECK_DATABASE_URL": database.url,
            "RAYDECK_REDIS_URL": f"unix://{self._socket}",
            "RAYDECK_HELM": provided(HELM),
            "RAYDECK_LOG_FORMAT": "json",
            "RAYDECK_LOG_LEVEL": "info",
            "RAYDECK_METRICS_TOKEN": METRICS_TOKEN,
        }
        # Never started: it supplies the environment, and runs commands.
        self.commands = RunningConsole(folder, settings)
        self.urls = [f"http://127.0.0.1:{free_port()}" for _ in range(2)]

    def start(self):
        self.start_redis()
        self.commands.manage("prepare")
        self.start_missing()

    def start_missing(self):
        for number, url in enumerate(self.urls):
            for role in ROLES:
                if f"{role}-{number}" not in self.processes:
                    options = ["--port", urlsplit(url).port, "--concurrency", 1]
                    argv = [sys.executable, PROJECT_DIR / "manage.py", "serve", role, *options]
                    self._spawn(f"{role}-{number}", argv, self.commands.env)
            eventually(lambda url=url: self.probe(url, "readyz")[0] == 200, 240)
        # The webs give no heartbeat.
        wanted = {process.pid for name, process in self.processes.items() if name.startswith(ROLES[1:])}
        eventually(lambda: self._heard_from() == wanted, 240)

    def _heard_from(self):
        return {int(name.split(":")[1]) for (name,) in self.query(f"SELECT name FROM upkeep_process WHERE {ALIVE}")}

    def start_redis(self):
        process = redis_server.process(provided(REDIS), self._socket)
        self._spawn("redis", process.argv, process.env)
        eventually(lambda: not readiness.why_redis_unreachable(f"unix://{self._socket}"), 60)

    def kill(self, name):
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self, *names):
        for name in names:
            self.processes[name].terminate()
        for name in names:
            self.processes[name].wait(120)
            self.kill(name)

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def query(self, sql, *values):
        with psycopg.connect(self.database.url) as connection:
            return connection.execute(sql, values).fetchall()

    def probe(self, url, path):
        try:
            reply = urllib3.request("GET", f"{url}/{path}", retries=False, timeout=120)
        except urllib3.exceptions.HTTPError:
            return None, None
        return reply.status, reply.json()

    def log(self, name):
        """Every whole line of its standard error, each of which must be JSON."""
        return [json.loads(line) for line in (self.folder / f"{name}.log").read_bytes().split(b"\n")[:-1]]

    def _spawn(self, name, argv, env):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, argv)),
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
                preexec_fn=end_with_parent(),
            )
