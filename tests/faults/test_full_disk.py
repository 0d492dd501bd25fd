import os

import pytest
from django.db import OperationalError, connection

from tests.ray_mgmt.history.conftest import cluster, make_run  # noqa: F401
from tests.ray_mgmt.history.logs import read, write

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite can be told how much room it has."),
]


def leave_room(pages):
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        (used,) = cursor.execute("PRAGMA page_count").fetchone()
        cursor.execute(f"PRAGMA max_page_count = {used + pages}")


def test_a_log_that_ran_out_of_room_is_whole_once_there_is_some(make_run, monkeypatch):  # noqa: F811
    # A reader waits this long for the watcher to close an ended run's archive, and no watcher runs here.
    monkeypatch.setattr("ray_mgmt.history.archive_reader._CLOSING_SECONDS", 0)
    run, pieces = make_run(), [os.urandom(20_000).hex().encode() + b"\n" for _ in range(20)]
    leave_room(30)
    try:
        with pytest.raises(OperationalError, match="full"):
            write(run, *pieces)
        cut_short = run.archives.get()
        assert (cut_short.state, 0 < cut_short.received < sum(map(len, pieces))) == ("capturing", True)
        assert b"".join(pieces).startswith(read(cut_short))
    finally:
        leave_room(2**29)

    archive = write(run, *pieces)

    assert (archive.state, read(archive)) == ("complete", b"".join(pieces))
