"""A console that starts, and how it ends."""

import os
import signal
import sqlite3
import stat
import subprocess
import time
from contextlib import closing

import pytest
import redis
import requests

from tests.support.console import RunningConsole

pytestmark = [pytest.mark.live, pytest.mark.slow]

PROCESSES = ["web", "worker", "beat", "watcher", "redis"]


@pytest.fixture(scope="class")
def console(tmp_path_factory):
    with RunningConsole(tmp_path_factory.mktemp("up")) as running:
        yield running


def browser():
    session = requests.Session()
    session.trust_env = False
    return session


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def members(groups):
    """The live processes in these process groups. Each child of the launcher leads one."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,pgid=,stat="], capture_output=True, text=True, check=True).stdout
    rows = (line.split() for line in table.splitlines())
    return [int(pid) for pid, group, state in rows if int(group) in groups and not state.startswith("Z")]


def groups_once_the_worker_is_up(console):
    assert eventually(lambda: any((console.data_dir / "run").glob("worker@*.alive"))), console.output
    return [console.pid_of(name) for name in PROCESSES]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def follow_link(link):
    session = browser()
    assert session.get(link, allow_redirects=False).status_code == 302
    return session


class TestRunning:
    def test_it_is_ready_when_it_says_so(self, console):
        assert browser().get(f"{console.url}/readyz").status_code == 200

    def test_the_link_signs_in_once_and_is_not_logged(self, console):
        assert follow_link(console.sign_in_link).get(f"{console.url}/api/v1/clusters/").status_code == 200
        assert follow_link(console.sign_in_link).get(f"{console.url}/api/v1/clusters/").status_code == 401
        assert console.output.count(console.sign_in_link.removeprefix(console.url)) == 1

    def test_admin_has_no_password(self, console):
        with closing(sqlite3.connect(console.data_dir / "raydeck.sqlite3")) as database:
            [(name, password)] = database.execute("SELECT username, password FROM accounts_user")
        assert name == "admin"
        assert password.startswith("!")  # Django's mark for one that nothing matches

    @pytest.mark.parametrize("name", ["secret.key", "encryption.key", "raydeck.sqlite3"])
    def test_keys_and_database_are_private(self, console, name):
        assert mode(console.data_dir) == 0o700
        assert mode(console.data_dir / name) == 0o600

    def test_redis_is_private_and_keeps_nothing(self, console):
        [socket] = console.data_dir.glob("*.sock")
        with redis.Redis(unix_socket_path=str(socket), decode_responses=True) as client:
            config = client.config_get("*")
        assert (config["port"], config["save"], config["appendonly"]) == ("0", "", "no")
        assert mode(socket) == 0o600

    def test_the_static_assets_are_served(self, console):
        assert "Tabler" in browser().get(f"{console.url}/static/vendor/tabler.min.css").text

    def test_the_children_are_quiet(self, console):
        groups_once_the_worker_is_up(console)
        assert " | " not in console.output

    def test_a_second_up_is_refused(self, console):
        second = console.run("up", "--port", console.port, "--sandbox", "no")
        [sentence] = second.stderr.splitlines()
        assert second.returncode == 1
        assert f"already running on {console.data_dir} (process {console.process.pid})" in sentence
        assert browser().get(f"{console.url}/readyz").status_code == 200


def test_a_killed_process_is_restarted_and_ctrl_c_stops_everything(tmp_path):
    with RunningConsole(tmp_path) as console:
        groups_once_the_worker_is_up(console)
        for name in ("web", "worker", "redis"):
            killed = console.pid_of(name)
            os.kill(killed, signal.SIGKILL)
            console.wait_for_output(f"{name} was killed by signal 9; restarting it")
            assert eventually(lambda name=name, killed=killed: console.pid_of(name) not in (None, killed))
            assert eventually(lambda: browser().get(f"{console.url}/readyz").ok)
            assert members([killed]) == []

        groups = groups_once_the_worker_is_up(console)
        assert console.stop(signal.SIGINT) == 0
        assert members(groups) == []
        assert "Traceback" not in console.output.partition("Stopping...")[2]


def test_kill_9_orphans_nothing_and_the_next_start_works(tmp_path):
    with RunningConsole(tmp_path) as console:
        groups = groups_once_the_worker_is_up(console)
        first_link, first_key = console.sign_in_link, (console.data_dir / "secret.key").read_text()
        console.stop(signal.SIGKILL)
    with console:
        assert eventually(lambda: members(groups) == [])
        assert console.sign_in_link != first_link
        assert (console.data_dir / "secret.key").read_text() == first_key
        assert console.stop(signal.SIGHUP) == 0


def test_a_long_data_path_another_host_name_and_no_charts_folder(tmp_path):
    env = {"RAYDECK_DATA_DIR": tmp_path / ("my data #" * 15), "RAYDECK_ALLOWED_HOSTS": "console.test"}
    with RunningConsole(tmp_path, env | {"RAYDECK_CHARTS_DIR": tmp_path / "absent"}) as console:
        assert "absent, and there is no such folder" in console.output

        def status_as(host):
            return browser().get(f"{console.url}/api/v1/clusters/", headers={"Host": host}).status_code

        groups = groups_once_the_worker_is_up(console)
        assert " | " not in console.output
        assert (status_as("console.test"), status_as("other.test")) == (401, 400)
        assert console.stop(signal.SIGTERM) == 0
        assert members(groups) == []
