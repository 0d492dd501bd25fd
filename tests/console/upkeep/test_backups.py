import gzip
import hashlib
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.utils import timezone

from console.accounts.models import ApiToken, Grant, Team, User
from console.accounts.tokens import create_token
from console.clusters.models import Cluster
from console.core import keys
from console.core.paths import PROJECT_DIR
from console.operations.models import OPERATION_TEXTS, Operation
from console.sealed import Sealed
from console.upkeep.backups.backup import _snapshot
from console.upkeep.models import Process
from ray_mgmt.history.models import JobRun
from tests.console.helpers import SYSTEM, TOKEN, start
from tests.console.upkeep.commands import refusal, run
from tests.console.upkeep.contents import contents, fill_every_model
from tests.ray_mgmt.history.logs import numbered, write
from tests.support.console import RunningConsole

pytestmark = pytest.mark.django_db(transaction=True)

# As the first release wrote it. Never change this: it stands for the files that users have.
FORMAT_1 = """\
{"raydeck_backup":1,"release":"0.1.0","made_at":"2026-01-02T03:04:05+00:00",\
"migrations":["auth.0001_initial","contenttypes.0001_initial"],"keys":[],"key_texts":[]}
{"model":"auth.group","fields":["id","name"]}
[4,"caf\\u00e9"]
{"rows":1}
"""
LATER_MIGRATION = """
from django.db import migrations, models

def fill(apps, editor):
    apps.get_model("clusters", "Cluster").objects.update(motto=models.F("name"), description="migrated")

class Migration(migrations.Migration):
    dependencies = [("clusters", "{last}")]
    operations = [
        migrations.AddField("cluster", "motto", models.TextField(default="")),
        migrations.RunPython(fill),
        migrations.AddField("cluster", "colour", models.TextField(default="blue")),
    ]
"""
INSPECT = """
import hashlib, json
from console.accounts.models import User
from ray_mgmt.history.models import Archive
from tests.console.upkeep.contents import contents
from tests.ray_mgmt.history.logs import read
print(json.dumps([contents(), hashlib.sha256(read(Archive.objects.get())).hexdigest()]))
User.objects.create(username="takes-a-free-id")
"""


@pytest.fixture
def backup(cast, tmp_path):
    run("backup", tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture
def other_kind(postgres):
    """The settings of a new console, on the database that this test does not run on."""
    return {"RAYDECK_DATABASE_URL": postgres.new_database() if connection.vendor == "sqlite" else None}


@pytest.mark.live
@pytest.mark.slow
def test_everything_moves_to_the_other_kind_of_database(cast, cluster, other_kind, tmp_path):
    log = numbered(200_000) + b"\xff\x00 not text\n"
    write(JobRun.objects.create(cluster=cluster, spec=Sealed.of({}), started_at=timezone.now()), log)
    fill_every_model()
    before, other = contents(), RunningConsole(tmp_path, other_kind)
    assert all(before.values())

    run("backup", tmp_path / "backup")
    other.manage("restore", "backup", "--keys", keys.key_file())

    # It reads the secrets with a key of its own.
    assert (other.data_dir / "encryption.key").read_text() != keys.key_file().read_text()
    after, digest = json.loads(other.manage("shell", "--no-imports", "-c", INSPECT))
    assert (after, digest) == (before, hashlib.sha256(log).hexdigest())


@pytest.mark.live
@pytest.mark.slow
def test_a_later_release_migrates_what_it_restores(backup, other_kind, tmp_path):
    folder = tmp_path / "later_migrations"
    folder.mkdir()
    for path in sorted((PROJECT_DIR / "console/clusters/migrations").glob("0*.py")):
        (folder / path.name).symlink_to(path)
    (folder / "__init__.py").touch()
    (folder / "9999_later.py").write_text(LATER_MIGRATION.format(last=path.stem))
    (tmp_path / "later.py").write_text(
        "from console.settings import *\nMIGRATION_MODULES = {'clusters': 'later_migrations'}"
    )
    later = RunningConsole(tmp_path, other_kind | {"PYTHONPATH": tmp_path})

    later.manage("restore", backup, "--keys", keys.key_file(), "--settings", "later")
    later.manage("backup", "again", "--settings", "later")

    lines = [json.loads(line) for line in gzip.decompress((tmp_path / "again").read_bytes()).splitlines()]
    at = next(n for n, line in enumerate(lines) if isinstance(line, dict) and line.get("model") == "clusters.cluster")
    row = dict(zip(lines[at]["fields"], lines[at + 1], strict=True))
    assert (row["motto"], row["description"], row["colour"]) == ("test", "migrated", "blue")
    assert "clusters.9999_later, which this release" in refusal("restore", tmp_path / "again", "--replace")


@pytest.mark.slow
def test_a_backup_holds_up_no_writer_and_sees_none(cluster):
    def write():
        try:
            Team.objects.create(name="meanwhile")
        finally:
            connection.close()

    with _snapshot(), ThreadPoolExecutor(1) as thread:
        assert not Team.objects.exists()
        thread.submit(write).result()
        assert not Team.objects.exists()
    assert Team.objects.exists()


def test_the_first_format_can_be_read(tmp_path):
    (tmp_path / "backup").write_bytes(gzip.compress(FORMAT_1.encode()))

    run("restore", tmp_path / "backup")

    assert (list(Group.objects.values_list("id", "name")), Cluster.objects.count()) == ([(4, "café")], 0)


def test_a_backup_is_private_and_holds_no_secret_in_the_clear(cast, signed_in, tmp_path):
    session = signed_in("admin").session.session_key
    assert "cannot be restored without the encryption keys" in run("backup", tmp_path / "backup")

    text = gzip.decompress((tmp_path / "backup").read_bytes()).decode()
    assert "cluster-viewer" in text
    assert not [secret for secret in (TOKEN, cast["admin"], session, keys.encryption_keys()[0].text) if secret in text]
    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o600


@pytest.mark.slow
def test_replacing_goes_back_in_time_and_runs_no_operation_again(cast, cluster, tmp_path):
    start(cluster)
    run("backup", tmp_path / "backup")
    User.objects.create(username="newcomer")

    assert "add --replace" in refusal("restore", tmp_path / "backup")
    assert User.objects.filter(username="newcomer").exists()

    assert "are cancelled: 1" in run("restore", tmp_path / "backup", "--replace")
    assert set(User.objects.values_list("username", flat=True)) == set(cast)
    assert Operation.objects.get().state == "cancelled"
    assert Operation.objects.filter(OPERATION_TEXTS.candidates("had not ended")).exists()
    assert Operation.objects.filter(OPERATION_TEXTS.candidates(Operation.objects.get().target)).exists()


@pytest.mark.slow
def test_access_that_was_revoked_comes_back_only_if_asked(cast, tmp_path):
    def access():
        users = User.objects.filter(is_active=True).values_list(
            "username", "password", "is_superuser", "oidc_confirmed_at"
        )
        groups = Team.objects.values_list("oidc_group")
        return [set(rows) for rows in (users, ApiToken.objects.all(), Grant.objects.all(), team.members.all(), groups)]

    def change(name, **fields):
        User.objects.filter(username=name).update(**fields)

    leaked, _secret = create_token(SYSTEM, User.objects.get(username="admin"), "leaked")
    team = Team.objects.create(name="ml", oidc_group="contractors")
    team.members.set(User.objects.all())
    User.objects.create(username="left", password="old", is_superuser=True)
    User.objects.create(username="ada", oidc_subject="1", oidc_confirmed_at=timezone.now())
    change("operator", is_superuser=True, password="old")
    run("backup", tmp_path / "backup")
    restore, earlier = ("restore", tmp_path / "backup", "--replace"), access()
    leaked.delete()
    Grant.objects.filter(user__username="developer").delete()
    team.members.remove(User.objects.get(username="outsider"))
    Team.objects.update(oidc_group="")
    User.objects.filter(username="left").delete()
    change("viewer", is_active=False)
    change("ada", oidc_confirmed_at=None)
    change("operator", is_superuser=False, password="changed")
    later = access()

    assert "\n  the API token admin/leaked\n" in refusal(*restore)
    assert access() == later
    assert "Left out: the user left\n" in run(*restore, "--no-restore-access")
    assert access() == later

    change("admin", is_active=False)
    assert "no administrator" in refusal(*restore, "--no-restore-access")
    run(*restore, "--restore-access")
    assert access() == earlier

    # Another console's database says nothing about these users.
    User.objects.update(date_joined=timezone.now(), is_active=False)
    run(*restore)
    assert access() == earlier


def edited(old, new):
    return lambda content: gzip.compress(gzip.decompress(content).replace(old, new, 1))


@pytest.mark.slow
def test_a_damaged_or_foreign_file_is_refused_and_loses_nothing(backup, tmp_path):
    User.objects.create(username="newcomer")
    before, whole = contents(), backup.read_bytes()
    for spoil, cause in [
        (lambda content: b"", "not a file as `raydeck backup` writes it"),
        (lambda content: b"SQLite format 3\0", "not a file as `raydeck backup` writes it"),
        (lambda content: gzip.compress(b'[{"model": "auth.user"}]'), "not a file as `raydeck backup` writes it"),
        (gzip.decompress, "Do not unpack"),
        (edited(b'"raydeck_backup":1', b'"raydeck_backup":2'), "later format"),
        (lambda content: content[: len(content) * 2 // 3], "damaged or cut short"),
        (lambda content: content[:-8] + bytes([content[-8] ^ 1]) + content[-7:], "CRC check failed"),
        (edited(b'{"rows":', b'{"rows":1'), "rows are missing"),
        (edited(b'"outsider"', b'"viewer"'), "could not be put into the database"),
    ]:
        (tmp_path / "spoilt").write_bytes(spoil(whole))
        message = refusal("restore", tmp_path / "spoilt", "--replace")
        assert cause in message
        assert message.endswith("Nothing has been changed.")
        assert contents() == before


@pytest.mark.slow
def test_a_missing_key_is_explained(backup, monkeypatch):
    old, new = keys.encryption_keys()[0], keys.Key.new()
    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", new.text)

    message = refusal("restore", backup, "--replace")
    assert f"had these keys: {old.fingerprint}; here: {new.fingerprint}. Add --keys FILE" in message

    assert "Secrets that cannot be read: 1" in run("restore", backup, "--replace", "--keys-lost")
    assert Cluster.objects.get().name == "test"


@pytest.mark.slow
@pytest.mark.parametrize("text", ["\ufeff{key}\r\n", "A=b\nexport RAYDECK_ENCRYPTION_KEYS='{key}'\n"])
def test_keys_are_taken_from_a_key_file_or_a_file_of_variables(backup, monkeypatch, tmp_path, text):
    (tmp_path / "keys").write_text(text.format(key=keys.encryption_keys()[0].text), encoding="utf-8")
    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", keys.Key.new().text)

    run("restore", backup, "--replace", "--keys", tmp_path / "keys")

    assert Cluster.objects.get().credentials.open()["token"] == TOKEN


@pytest.mark.slow
def test_a_backup_can_bring_its_keys_along(cluster, monkeypatch, tmp_path):
    run("backup", tmp_path / "backup", "--with-keys")
    monkeypatch.setenv("RAYDECK_ENCRYPTION_KEYS", keys.Key.new().text)

    run("restore", tmp_path / "backup", "--replace")

    assert Cluster.objects.get().credentials.open()["token"] == TOKEN


def test_nothing_is_restored_under_a_running_console(backup):
    Process.objects.create(name="one", role="worker", host="elsewhere", started_at=timezone.now())
    assert "a worker on elsewhere" in refusal("restore", backup, "--replace")


def test_a_path_that_cannot_be_used_is_named(backup, tmp_path):
    assert "There is no folder" in refusal("backup", tmp_path / "absent" / "backup")
    assert "not a plain file" in refusal("backup", tmp_path)
    for own in (keys.key_file(), keys.secret_key_file(), f"{connection.settings_dict['NAME']}-wal"):
        assert "the console's own" in refusal("backup", own)
    assert "No such file" in refusal("restore", tmp_path / "absent")
    assert "must hold encryption keys" in refusal("restore", backup, "--keys", backup)


def test_a_backup_that_fails_leaves_the_last_one(backup, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = backup.read_bytes()
    User.objects.create(username="newcomer")
    monkeypatch.setattr("os.fsync", full)

    assert "No space left" in refusal("backup", backup)
    assert (backup.read_bytes(), list(backup.parent.iterdir())) == (before, [backup])
