import io
import json
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from console.accounts.models import User
from console.accounts.sign_in_links import ensure_first_user
from console.core import keys
from console.upkeep.heartbeats import Heartbeater
from console.upkeep.models import Process
from tests.console.helpers import stored_cluster
from tests.console.upkeep.commands import run
from tests.support.console import RunningConsole, free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def healthy(db, monkeypatch, tmp_path, settings):
    monkeypatch.setenv("RAYDECK_DATA_DIR", str(tmp_path))
    settings.CHARTS_DIR = None
    ensure_first_user()
    for role in Process.Role:
        Heartbeater(role).send()


def codes():
    output = io.StringIO()
    with suppress(SystemExit):
        call_command("doctor", "--json", stdout=output)
    findings = json.loads(output.getvalue())["findings"]
    assert all(finding["fix"] for finding in findings)
    # The machine that runs the tests may have a full disk, and variables of its own.
    return {finding["code"] for finding in findings} - {"disk", "unknown-setting"}


def worker():
    return Process.objects.filter(role="worker")


def test_a_healthy_console_has_nothing_to_mend(healthy):
    assert codes() == set()
    assert "ok       Processes" in run("doctor")


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("no-worker", lambda: worker().delete()),
        ("other-key", lambda: worker().update(key="another")),
        ("other-release", lambda: worker().update(release="0.0.1")),
        ("clock", lambda: worker().update(seen_at=timezone.now() + timedelta(hours=1))),
        ("no-administrator", lambda: User.objects.update(is_active=False)),
        ("file-mode", lambda: keys.key_file().chmod(0o644)),
        ("cluster", lambda: stored_cluster("down")),
        ("migrations", lambda: MigrationRecorder.Migration.objects.filter(app="upkeep").delete()),
        ("newer-database", lambda: MigrationRecorder.Migration.objects.create(app="upkeep", name="9999_later")),
    ],
)
def test_each_fault_is_found(healthy, code, spoil):
    spoil()
    assert codes() == {code}


def test_older_and_missing_keys_are_found(healthy, cluster):
    keys.store([keys.Key.new(), *keys.encryption_keys()])
    assert codes() & {"older-key", "missing-key"} == {"older-key"}

    keys.store(keys.encryption_keys()[:1])
    assert codes() & {"older-key", "missing-key"} == {"missing-key"}


def test_it_goes_on_after_each_fault_and_shows_no_password(tmp_path):
    settings = {
        "RAYDECK_DATABASE_URL": f"postgresql://me:hush@127.0.0.1:{free_port()}/raydeck",
        "RAYDECK_REDIS_URL": f"redis://:hush@127.0.0.1:{free_port()}",
        "RAYDECK_HELM": "true",
        "RAYDECK_HISTORY_DAY": 7,
        "RAYDECK_DEBUG": "on",
        "RAYDECK_CHARTS_DIR": tmp_path / "absent",
        "RAYDECK_URL": "https://localhost",
        "RAYDECK_PROXY_COUNT": 1,
        "RAYDECK_SECRET_KEY": "hush" * 8,
    }
    result = RunningConsole(tmp_path, settings).run("doctor")

    assert (result.returncode, result.stderr, "hush" in result.stdout) == (1, "", False)
    for advice in (
        "Did you mean RAYDECK_HISTORY_DAYS?",
        "RAYDECK_DEBUG is on",
        "where there is no chart",
        "SECRET_KEY has less than 50 characters",
        "correct RAYDECK_REDIS_URL",
        "does not run as Helm 4",
        "correct RAYDECK_DATABASE_URL",
        "skipped  Processes",
    ):
        assert advice in result.stdout


def test_it_creates_nothing(tmp_path):
    console = RunningConsole(tmp_path)
    assert "There is no database at" in console.run("doctor").stdout
    assert not console.data_dir.exists()
