import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from console.core.command_errors import ProvisionError
from console.provisioning.programs import HELM, NODE, REDIS, Program, provide, provide_prefix, usable

GREETER = Program("greeter", "greeter==2.0", at_least=(2,))


def script(path, prints):
    path.write_text(f"#!/bin/sh\necho '{prints}'\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def channel(tmp_path, monkeypatch, cache):
    """A conda channel in a folder, with one small package. Gives that package's archive."""
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    index = {"name": "greeter", "version": "2.0", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
    files = {
        "info/index.json": json.dumps(index),
        "info/files": "bin/greeter\n",
        "bin/greeter": "#!/bin/sh\necho 2.0\n",
    }
    archive = folder / "greeter-2.0-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    (folder / "repodata.json").write_text(json.dumps({"packages": {archive.name: index}}))
    monkeypatch.setenv("RAYDECK_CONDA_CHANNEL", folder.parent.as_uri())
    return archive


@pytest.mark.parametrize(
    ("program", "answer", "expected"),
    [
        (HELM, "v4.2.0+g1234567", True),
        (HELM, "v3.19.0+g1234567", False),
        (HELM, "v5.0.0", False),
        (HELM, "no version here", False),
        (REDIS, "Redis server v=7.0.15 sha=00000000:0 malloc=jemalloc-5.3.0", True),
        (REDIS, "Redis server v=6.0.16 sha=00000000:0 malloc=jemalloc-5.2.1", False),
    ],
)
def test_which_versions_are_usable(tmp_path, program, answer, expected):
    assert usable(program, script(tmp_path / program.executable, answer)) is expected


def test_node_is_no_use_without_npm(tmp_path):
    node = script(tmp_path / "node", "v22.1.0")
    assert not usable(NODE, node)
    script(tmp_path / "npm", "10.0.0")
    assert usable(NODE, node)


def test_a_usable_program_on_path_comes_first(tmp_path, monkeypatch, channel, cache):
    monkeypatch.setenv("PATH", str(tmp_path))
    on_path = script(tmp_path / "greeter", "2.5")
    assert provide(GREETER) == on_path
    assert not cache.exists()


def test_an_old_one_is_passed_over_and_the_download_is_kept(tmp_path, monkeypatch, channel, cache, closed_url):
    monkeypatch.setenv("PATH", str(tmp_path))
    script(tmp_path / "greeter", "1.0")
    downloaded = provide(GREETER)
    assert downloaded.is_relative_to(cache)
    assert usable(GREETER, downloaded)
    monkeypatch.setenv("RAYDECK_CONDA_CHANNEL", closed_url)
    assert provide(GREETER) == downloaded


def test_a_broken_download_is_not_kept_and_two_at_once_agree(channel):
    whole = channel.read_bytes()
    channel.write_bytes(whole[:40])
    with pytest.raises(ProvisionError, match="Could not download greeter"):
        provide_prefix("greeter", [GREETER.conda_spec])
    channel.write_bytes(whole)
    with ThreadPoolExecutor() as pool:
        [prefix] = set(pool.map(provide_prefix, ["greeter"] * 2, [[GREETER.conda_spec]] * 2))
    assert usable(GREETER, prefix / "bin" / "greeter")


def test_a_mirrors_credentials_are_not_shown(monkeypatch, cache):
    # With no handlers of its own, this server answers every request with an error.
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as mirror:
        Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("RAYDECK_CONDA_CHANNEL", f"http://user:hush@127.0.0.1:{mirror.server_port}/t/hush/forge")
        with pytest.raises(ProvisionError, match=r"501.*127\.0\.0\.1") as failure:
            provide_prefix("greeter", [GREETER.conda_spec])
        mirror.shutdown()
    assert "hush" not in str(failure.value)
