import os
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from django.core.cache import cache
from django.utils import timezone

from console.core.celery import app
from console.core.paths import PROJECT_DIR
from console.upkeep import heartbeats, liveness
from console.upkeep.celery_heartbeats import Scheduler
from console.upkeep.models import Process

PAGES = ["/clusters/", "/clusters/test/", "/health/warnings/"]


@pytest.fixture
def running(db):
    started = {role.value: heartbeats.Heartbeater(role) for role in Process.Role}
    for pulse in started.values():
        pulse.send()
    return started


def alive(role):
    return subprocess.run([sys.executable, PROJECT_DIR / "manage.py", "alive", role], capture_output=True, text=True)


def test_nothing_warns_while_all_are_alive(running, signed_in, bearer):
    assert [path for path in PAGES if "data-warning" in signed_in("viewer").get(path).text] == []
    assert bearer("viewer").get("/api/v1/health/").json() == {
        "processes": {"worker": 1, "beat": 1, "watcher": 1},
        "findings": [],
    }


@pytest.mark.parametrize("role", liveness.ROLES)
def test_pages_and_the_api_name_the_process_that_fell_silent(running, signed_in, bearer, role):
    Process.objects.filter(role=role).update(seen_at=timezone.now() - timedelta(seconds=46))

    for path in PAGES:
        page = signed_in("viewer").get(path).text
        assert (page.count("data-warning"), f"No {role} is running" in page) == (1, True), path
    health = bearer("viewer").get("/api/v1/health/").json()
    assert (health["processes"][role], [finding["code"] for finding in health["findings"]]) == (0, [f"no-{role}"])


def test_those_who_are_signed_out_are_told_nothing(db, client):
    reply = client.get("/health/warnings/", headers={"HX-Request": "true"})

    assert (reply.status_code, reply.text, reply.get("HX-Refresh")) == (403, "", None)
    assert client.get("/api/v1/health/").status_code == 401


def test_the_health_check_fails_for_a_process_that_hangs_or_has_ended(running):
    assert alive("worker").returncode == 0

    os.utime(liveness.heartbeat_file("worker"), (time.time() - 60,) * 2)
    running["beat"].end()

    hung, ended = alive("worker"), alive("beat")
    assert (hung.returncode, "The worker has been silent" in hung.stderr) == (1, True)
    assert (ended.returncode, "No beat is running on this host" in ended.stderr) == (1, True)
    assert heartbeats.process_counts()["beat"] == 0


def test_of_two_beats_one_sends_each_task(monkeypatch):
    sent = []
    monkeypatch.setattr("atexit.register", lambda job: None)
    monkeypatch.setattr(Scheduler, "apply_async", lambda self, entry, **_: sent.append(entry.name))
    cache.clear()

    for beat in (Scheduler(app), Scheduler(app)):
        for name in ("forget-usage", "forget-expired"):
            beat.apply_entry(beat.schedule[name])

    assert sent == ["forget-usage", "forget-expired"]
