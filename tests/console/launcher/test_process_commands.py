"""What `raydeck prepare` and `raydeck serve` refuse. tests/deploy runs them for real."""

import pytest

from tests.support.console import RunningConsole, free_port

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def elsewhere(tmp_path):
    """Settings as for separate processes, with nothing started."""
    return RunningConsole(tmp_path, {"RAYDECK_REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"})


def complaint(console, *args):
    result = console.run(*args)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


def test_a_process_needs_a_redis_to_be_named(tmp_path):
    assert "RAYDECK_REDIS_URL must name a Redis" in complaint(RunningConsole(tmp_path), "serve", "worker")


def test_a_process_does_not_start_on_a_database_that_is_not_migrated(elsewhere):
    elsewhere.data_dir.mkdir()
    assert "lacks migrations, which `raydeck prepare` applies" in complaint(elsewhere, "serve", "beat", "--wait=0")


def test_a_charts_folder_that_does_not_exist_is_named(elsewhere, tmp_path):
    elsewhere.data_dir.mkdir()
    elsewhere.env["RAYDECK_CHARTS_DIR"] = str(absent := tmp_path.resolve() / "absent")
    assert f"{absent}, and there is no such folder" in complaint(elsewhere, "serve", "worker", "--wait=0")


def test_an_unreachable_database_is_reported_without_its_password(elsewhere):
    elsewhere.env["RAYDECK_DATABASE_URL"] = f"postgresql://raydeck:hunter2@127.0.0.1:{free_port()}/raydeck"
    said = complaint(elsewhere, "prepare", "--wait=0")
    assert "Connection refused" in said
    assert "hunter2" not in said


def test_only_a_pod_has_a_cluster_of_its_own(elsewhere):
    assert "Could not register the cluster local." in complaint(elsewhere, "prepare", "--own-cluster=local")
    assert "--own-cluster cannot be 'My cluster'" in complaint(elsewhere, "prepare", "--own-cluster=My cluster")
