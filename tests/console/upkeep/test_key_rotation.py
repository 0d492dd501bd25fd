import io

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.clusters.models import Cluster
from console.core import keys
from console.core.terminal import RichTerminal
from console.operations.leases import Lease
from console.upkeep.models import Process
from tests.console.helpers import TOKEN, audited, start, stored_cluster
from tests.console.upkeep.commands import refusal, run
from tests.console.upkeep.contents import contents, fill_every_model


@pytest.fixture(autouse=True)
def own_keys(monkeypatch, tmp_path):
    monkeypatch.setenv("RAYDECK_DATA_DIR", str(tmp_path))


def secrets():
    return {name: rows for name, rows in contents().items() if name != "accounts.AuditRecord"}


def test_every_secret_moves_to_a_new_key_and_the_old_one_can_go(cast, cluster):
    for _ in range(45):
        start(cluster)
    fill_every_model()
    before, [old] = secrets(), keys.encryption_keys()

    assert f"{old.fingerprint}  older    secrets: 0" in run("keys", "rotate")
    run("keys", "retire", "--yes")

    [new] = keys.encryption_keys()
    assert (new.text != old.text, secrets(), keys.key_file().stat().st_mode & 0o777) == (True, before, 0o600)
    assert [record[1:] for record in audited(action__startswith="keys.")] == [
        ("keys.rotate", new.fingerprint),
        ("keys.retire", old.fingerprint),
    ]


def test_with_nobody_to_ask_no_key_is_retired(cluster):
    run("keys", "rotate")

    assert "raydeck keys retire --yes" in refusal("keys", "retire")
    assert len(keys.encryption_keys()) == 2


def test_the_warning_about_backups_comes_while_the_key_is_still_there(cluster, monkeypatch):
    [old], output, when_asked = keys.encryption_keys(), io.StringIO(), []
    run("keys", "rotate")

    def agree(*question, default):
        when_asked.append((output.getvalue(), len(keys.encryption_keys())))
        return True

    monkeypatch.setattr(RichTerminal, "confirm", agree)
    call_command("keys", "retire", stdout=output)

    [(said, held)] = when_asked
    assert f"backups cannot be restored without the older keys ({old.fingerprint})" in said
    assert (held, len(keys.encryption_keys())) == (2, 1)


def test_a_rotation_while_the_question_is_open_spares_every_key(cluster, monkeypatch):
    run("keys", "rotate")
    monkeypatch.setattr(RichTerminal, "confirm", lambda *question, default: run("keys", "rotate"))

    assert "have changed meanwhile" in refusal("keys", "retire")
    assert len(keys.encryption_keys()) == 3


def test_a_key_that_is_still_needed_is_not_retired(cluster):
    keys.store([keys.Key.new(), *keys.encryption_keys()])

    assert "Older keys still hold secrets (1)" in refusal("keys", "retire")
    assert len(keys.encryption_keys()) == 2


def test_no_key_is_retired_under_an_operation_at_work(cluster):
    lease = Lease.take(start(cluster).pk)
    run("keys", "rotate")

    assert "An operation is at work" in refusal("keys", "retire")
    assert lease.operation.params.open() == {}


def test_keys_from_the_environment_rotate_once_every_process_has_the_new_one(db, monkeypatch):
    old, new = (keys.Key(run("keys", "new").strip()) for _ in range(2))
    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", old.text)
    stored_cluster("test")
    assert "none to move to" in refusal("keys", "rotate")

    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", f"{new.text},{old.text}")
    Process.objects.create(name="one", role="worker", host="late", key=old.fingerprint, started_at=timezone.now())
    assert "The worker on late has another first key" in refusal("keys", "rotate")

    Process.objects.update(key=new.fingerprint)
    assert "Secrets encrypted again: 1" in run("keys", "rotate")
    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", new.text)
    assert (Cluster.objects.get().credentials.open()["token"], keys.key_file().exists()) == (TOKEN, False)


def test_a_secret_whose_key_is_missing_is_reported_and_kept(cluster):
    lost = keys.encryption_keys()
    keys.store([keys.Key.new()])

    assert "No key opens these clusters: 1" in run("keys", "rotate")

    keys.store(lost)
    assert Cluster.objects.get().credentials.open()["token"] == TOKEN
