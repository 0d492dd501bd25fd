"""A real PostgreSQL on loopback."""

import os
import secrets
import signal
import subprocess
from pathlib import Path

import psycopg

from console.core.command_errors import ProvisionError
from console.kube.subprocesses import end_with_parent
from console.provisioning.programs import provide_prefix
from tests.support.console import free_port
from tests.support.programs import missing
from tests.support.waiting import eventually

SPEC = "postgresql==18.6"
USER = "raydeck"
OPTIONS = {"max_connections": 200, "unix_socket_directories": ""}
# A test's data is thrown away, so nothing needs to reach the disk.
CARELESS = {"fsync": "off", "full_page_writes": "off"}


class Postgres:
    """Use it in `with`, from a thread that outlives it. `url` names an empty database, and holds the password."""

    def __init__(self, folder, *, durable=False):
        self._options = OPTIONS if durable else OPTIONS | CARELESS
        self.folder = Path(folder)
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.url = self.url_of("raydeck")
        self._process = None
        try:
            self._bin = provide_prefix("postgresql", [SPEC]) / "bin"
        except ProvisionError as error:
            missing("PostgreSQL", f"it comes from conda-forge. {error}")

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "password").write_text(self.password)
        options = ["--username", USER, "--pwfile", self.folder / "password", "--auth", "scram-sha-256", "--no-sync"]
        # Servers usually sort by a language's rules and not by bytes, as SQLite does.
        locale = ["--encoding", "UTF8", "--locale", "C", "--locale-provider", "icu", "--icu-locale", "en-US"]
        made = subprocess.run(self._argv("initdb", *options, *locale), capture_output=True, text=True, timeout=180)
        assert made.returncode == 0, made.stderr
        try:
            self.start()
            self.new_database("raydeck")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def url_of(self, database):
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name=None):
        """The URL of a further, empty database."""
        name = name or f"raydeck_{secrets.token_hex(4)}"
        with psycopg.connect(self.url_of("postgres"), autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.url_of(name)

    def start(self):
        """Start it on the same port and data as before, and wait until it answers."""
        options = self._options | {"listen_addresses": "127.0.0.1", "port": self.port}
        with (self.folder / "postgres.log").open("ab") as log:
            self._process = subprocess.Popen(
                self._argv("postgres", *(f"--{name}={value}" for name, value in options.items())),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=end_with_parent(signal.SIGQUIT),
            )
        eventually(self._answers, 120)

    def stop(self):
        """Ends every connection, as a restart of the server does."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(120)
            self._process = None

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "postgres.log").read_text(errors="replace")
        try:
            psycopg.connect(self.url_of("postgres"), connect_timeout=10).close()
        except psycopg.OperationalError:
            return False
        return True

    def _argv(self, program, *args):
        # PostgreSQL refuses to run as root. In a user namespace root goes by another id, and can still read its cache.
        as_user = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
        return [*as_user, self._bin / program, "-D", self.folder / "data", *args]
