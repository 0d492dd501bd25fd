"""Any command, Django's own too, ends with one line if the database is not there to be used."""

import pytest

from console.core.keys import Key
from tests.support.console import RunningConsole


@pytest.fixture
def console(tmp_path):
    return RunningConsole(tmp_path, {"RAYDECK_DATABASE_URL": None})


def complaint(console, *args):
    result = console.run(*args)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    return line


@pytest.mark.parametrize(
    "command", ["migrate", *(pytest.param(other, marks=pytest.mark.slow) for other in ("createsuperuser", "keys list"))]
)
def test_a_missing_data_folder_is_named(console, command):
    assert complaint(console, *command.split()).startswith(f"raydeck: There is no database at {console.data_dir}/")


@pytest.mark.slow
def test_a_database_with_no_tables_leads_to_the_doctor(console):
    console.data_dir.mkdir()
    assert complaint(console, "changepassword", "admin").endswith("no such table: accounts_user. Try `raydeck doctor`.")


@pytest.mark.slow
def test_the_traceback_can_be_had(console):
    assert "Traceback" in console.run("clearsessions", "--traceback").stderr


@pytest.mark.slow
def test_the_launcher_fails_alike(console):
    assert complaint(console, "up", "--port", "http").startswith("raydeck: --port must be a number")


@pytest.mark.slow
def test_prepare_makes_the_data_folder_also_when_no_key_goes_there(console):
    console.env |= {"RAYDECK_SECRET_KEY": "s" * 32, "RAYDECK_ENCRYPTION_KEYS": Key.new().text}

    console.manage("prepare")

    assert console.data_dir.stat().st_mode & 0o777 == 0o700
