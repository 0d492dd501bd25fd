"""A console that cannot start says why in one sentence."""

import signal

import pytest

from tests.support.console import RunningConsole

pytestmark = [pytest.mark.live, pytest.mark.slow]


def refusal(console):
    result = console.run("up", "--port", console.port, "--sandbox", "no")
    assert result.returncode == 1
    [sentence] = result.stderr.splitlines()
    return sentence


def with_nothing_installed(folder, channel):
    return RunningConsole(
        folder, {"PATH": folder, "RAYDECK_CACHE_DIR": folder / "cache", "RAYDECK_CONDA_CHANNEL": channel}
    )


def test_a_busy_port(tmp_path, silent_server):
    port = silent_server.getsockname()[1]
    assert f"Port {port} is already in use" in refusal(RunningConsole(tmp_path, port=port))


def test_a_bad_port(tmp_path):
    assert "--port must be a number" in refusal(RunningConsole(tmp_path, port="http"))


def test_a_data_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    console = RunningConsole(tmp_path, {"RAYDECK_DATA_DIR": tmp_path / "file" / "data"})
    assert f"Cannot write to the data folder {console.data_dir}" in refusal(console)


def test_an_unreachable_redis(tmp_path, closed_url):
    sentence = refusal(RunningConsole(tmp_path, {"RAYDECK_REDIS_URL": closed_url.replace("http://", "redis://:hush@")}))
    assert "Cannot reach the Redis that RAYDECK_REDIS_URL names" in sentence
    assert "hush" not in sentence


def test_a_failed_download(tmp_path, closed_url):
    sentence = refusal(with_nothing_installed(tmp_path, closed_url))
    assert "Could not download redis-server" in sentence
    assert "Connection refused" in sentence


def test_ctrl_c_ends_a_download_that_hangs(tmp_path, silent_server):
    console = with_nothing_installed(tmp_path, f"http://127.0.0.1:{silent_server.getsockname()[1]}")
    console.spawn()
    download, _ = silent_server.accept()
    with download:
        assert console.stop(signal.SIGINT) == 0
        download.settimeout(60)
        assert download.makefile("rb").read().startswith((b"GET", b"HEAD"))  # returns once the installer is gone
    assert "Providing Redis..." in console.output
    assert "Traceback" not in console.output
