"""docker-compose.yml with no container engine: Compose resolves it, and its commands then run as processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

from console.core.paths import PROJECT_DIR
from console.kube.subprocesses import end_with_parent
from console.provisioning.programs import HELM, REDIS
from tests.deploy.recipes import image_config
from tests.support import postgres
from tests.support.console import free_port
from tests.support.programs import from_conda_forge, provided
from tests.support.waiting import eventually


def resolve(folder, variables, line_end="\n"):
    """Runs `docker-compose config` on a copy of the file, with these variables in its .env."""
    shutil.copy(PROJECT_DIR / "docker-compose.yml", folder)
    (folder / ".env").write_bytes("".join(f"{name}={value}{line_end}" for name, value in variables.items()).encode())
    program = from_conda_forge("docker-compose==5.5.1") / "bin/docker-compose"
    argv = [program, "config", "--format", "json"]
    return subprocess.run(argv, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True, timeout=120)


def services_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


class Stack(ExitStack):
    """Only what an engine would supply is changed: addresses, the volumes' paths, and where programs are."""

    def __init__(self, folder, services):
        super().__init__()
        self.folder, self.services, self.processes = folder, services, {}
        self.database = postgres.Postgres(folder / "postgres")
        self.database.password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
        web_port, redis_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        self._whole = {"8000": str(web_port), "0.0.0.0": "127.0.0.1"}
        self._parts = {
            "@postgres:5432": f"@127.0.0.1:{self.database.port}",
            "@redis:6379": f"@127.0.0.1:{redis_port}",
            "127.0.0.1:8000": f"127.0.0.1:{web_port}",
            "/opt/raydeck/bin/helm": str(provided(HELM)),
            "$$": "$",
        }
        for volume in services["web"]["volumes"]:
            (folder / volume["source"]).mkdir()
            self._parts[volume["target"]] = str(folder / volume["source"])
        redis = provided(REDIS).parent
        self._provide("raydeck", f'"{sys.executable}" "{PROJECT_DIR}/manage.py" "$@"')
        self._provide("python", f'"{sys.executable}" "$@"')
        self._provide("redis-server", f'"{redis}/redis-server" "$@" --bind 127.0.0.1 --port {redis_port}')
        self._provide("redis-cli", f'"{redis}/redis-cli" -p {redis_port} "$@"')
        self._provide("pg_isready", f'"{from_conda_forge(postgres.SPEC)}/bin/pg_isready" -p {self.database.port} "$@"')

    def up(self):
        """Each service after those that it depends on, as Compose has it."""
        for name in self.services:
            self._start(name)
        for name in self.services:
            self._await(name)

    def stop(self, *names):
        """Until the next `up`."""
        stopping = [process for name in names for process in self.processes.pop(name)]
        for process in stopping:
            process.terminate()
        for process in stopping:
            process.wait(120)

    def run(self, service, *argv):
        """As `docker compose exec` does."""
        return subprocess.run(**self._call(service, argv), capture_output=True, text=True, timeout=180)

    def is_healthy(self, service):
        kind, *argv = self.services[service]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(service, *argv).returncode == 0

    def output(self):
        return "".join(f"{log.name}:\n{log.read_text(errors='replace')}" for log in self.folder.glob("*.log"))

    def _start(self, name):
        if name in self.processes:
            return
        service, self.processes[name] = self.services[name], []
        for earlier in service.get("depends_on", {}):
            self._start(earlier)
            self._await(earlier)
        if name == "postgres":
            self.enter_context(self.database)
            return
        # An engine would start one migration. Two show that a second `up` beside the first does no harm.
        for _replica in range(2 if name == "migration" else service.get("deploy", {}).get("replicas", 1)):
            with (self.folder / f"{name}.log").open("a") as log:
                call = self._call(name, service["command"])
                process = subprocess.Popen(**call, stdout=log, stderr=log, preexec_fn=end_with_parent())
            self.callback(process.wait, 120)
            self.callback(process.terminate)
            self.processes[name].append(process)

    def _await(self, name):
        def healthy():
            assert all(process.poll() is None for process in self.processes[name]), self.output()
            return self.is_healthy(name)

        if "healthcheck" in self.services[name]:
            eventually(healthy, 180)
        else:
            assert {process.wait(180) for process in self.processes[name]} == {0}, self.output()

    def _call(self, name, argv):
        service = self.services[name]
        image = dict(item.split("=", 1) for item in image_config()["Env"]) if "build" in service else {}
        env = {key: self._local(value) for key, value in (image | service["environment"]).items()}
        env["PATH"] = os.pathsep.join([str(self.folder / "bin"), os.defpath])
        return {"args": [self._local(word) for word in argv], "env": env, "cwd": self.folder}

    def _local(self, text):
        for inside, here in self._parts.items():
            text = text.replace(inside, here)
        return self._whole.get(text, text)

    def _provide(self, name, command):
        script = self.folder / "bin" / name
        script.parent.mkdir(exist_ok=True)
        script.write_text(f"#!/bin/sh\nexec {command}\n")
        script.chmod(0o755)
