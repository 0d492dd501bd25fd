"""The command lines of the console's four processes, and the environment they share."""

import os
import sys

from django.conf import settings

from console.core.paths import PROJECT_DIR
from console.launcher.extra_processes import Process

# -P: a folder named `console` or `celery` where the user happens to stand must not be imported.
_PYTHON = (sys.executable, "-P")
_CELERY = (*_PYTHON, "-m", "celery", "--quiet", "-A", "console.core.celery")
# Django's checks import every view, which only web needs.
_CELERY_ENV = {"CELERY_SKIP_CHECKS": "1"}
_ROOT_WARNING = "ignore:You're running the worker with superuser privileges"


def raydeck_argv(*args: str) -> list[str]:
    """Runs `raydeck ARGS...` with this interpreter, whether or not the script is installed."""
    return [*_PYTHON, "-c", "from console.cli import main; main()", *args]


def charts_dir_warning() -> str | None:
    """Not an error, since the folder may be mounted later and all else works without it."""
    if not settings.CHARTS_DIR or settings.CHARTS_DIR.is_dir():
        return None
    return (
        f"RAYDECK_CHARTS_DIR names {settings.CHARTS_DIR}, and there is no such folder. "
        "Charts come from their other sources instead."
    )


def python_environment() -> dict[str, str]:
    variables = {"DJANGO_SETTINGS_MODULE": "console.settings", "PYTHONUNBUFFERED": "1"}
    # glibc would give each thread a heap of its own, and each would keep its largest buffers.
    variables["MALLOC_ARENA_MAX"] = "2"
    if (PROJECT_DIR / "manage.py").exists():  # a checkout, which may not be installed
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PROJECT_DIR), os.environ.get("PYTHONPATH")]))
    return variables


def web(listener_fd: int) -> Process:
    # Left alone, glibc soon keeps buffers as large as an upload's chunks in its heap, and gives few of them back.
    env = {"MALLOC_MMAP_THRESHOLD_": str(2**19), "MALLOC_TRIM_THRESHOLD_": str(2**22)}
    return Process("web", [*_PYTHON, "-m", "console.launcher.web", str(listener_fd)], stop_seconds=4, env=env)


def worker(concurrency: int | None = None) -> Process:
    concurrency = concurrency or settings.WORKER_CONCURRENCY
    # Threads start as they are needed. There is room for the slots that `console.operations.admission` gives to Helm,
    # to transfers, to unreachable clusters and to three busy ones, and for every periodic task at once. Each thread at
    # work holds a database connection, so this also bounds those.
    threads = (2 + 2 + 1 + 3 * 3) * concurrency + len(settings.CELERY_BEAT_SCHEDULE)
    options = ["--pool=threads", f"--concurrency={threads}"]
    options += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    env = {**_CELERY_ENV, "PYTHONWARNINGS": _ROOT_WARNING, "RAYDECK_WORKER_CONCURRENCY": str(concurrency)}
    # An operation that is cut short carries on after the next start, so there is no need to wait for it.
    return Process("worker", [*_CELERY, "worker", *options], stop_seconds=4, env=env)


def beat() -> Process:
    env = {**_CELERY_ENV, "DJANGO_SETTINGS_MODULE": "console.settings.beat"}
    return Process("beat", [*_CELERY, "beat", "--max-interval=1"], stop_seconds=3, env=env)


def watcher() -> Process:
    return Process("watcher", raydeck_argv("watch"), stop_seconds=4)
