"""The console inside the test process: the real web server, watcher and tasks, on one event loop in a thread.

It needs no Redis and no Celery. An operation that has paused carries on after a fifth of the usual time.
"""

import asyncio
import logging
import runpy
import socket
import threading
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from channels.db import database_sync_to_async
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from django.test import override_settings

from console.core.celery import app
from console.launcher.web import Server, config_for
from console.mirror.threads import in_background_thread, in_mirror_thread
from console.operations import runner as operation_runner
from console.provisioning import assets
from console.provisioning.programs import HELM
from console.watcher.process import Watcher
from tests.support.console import free_port
from tests.support.programs import provided

_SPEED_UP = 5
_WORKERS = 8

logger = logging.getLogger(__name__)
_opened = weakref.WeakSet()


class InProcessConsole:
    """It has a database of its own, and so must be paused while a test uses Django's test database.

    `database` is a file for SQLite, or the name of an empty database for PostgreSQL.
    """

    def __init__(self, folder, database, charts_dir, db_blocker):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.tracebacks = []
        """Of every exception that it has logged."""
        self._database, self._db_blocker, self._running = database, db_blocker, None
        self._kubeconfig = folder / "empty-kubeconfig"
        self._settings = {
            "HELM": str(provided(HELM)),
            "CHARTS_DIR": charts_dir,
            "CHART_MIRROR": f"http://127.0.0.1:{free_port()}",
            "CACHES": {"default": settings.CACHES["default"] | {"LOCATION": "in-process-console"}},
        }

    def __enter__(self):
        self._kubeconfig.touch()
        assets.build()
        app.loader.import_default_modules()
        # Run anew, since the handler that other tests may have imported serves no static files.
        with override_settings(SERVESTATIC_USE_FINDERS=True):
            self._application = runpy.run_module("console.asgi")["application"]
        with self._own_database():
            self.call(call_command, "migrate", verbosity=0)
        self.resume()
        return self

    def __exit__(self, *_):
        self.pause()
        self._listener.close()

    @property
    def is_paused(self):
        return self._running is None

    def call(self, function, *args, **options):
        """For code that uses its database. While Playwright is open, Django keeps the ORM out of the test's thread."""
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(function, *args, **options).result()
            finally:
                thread.submit(connections.close_all)

    def resume(self):
        with ExitStack() as stack:
            stack.enter_context(self._own_database())
            stack.enter_context(override_settings(**self._settings))
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setenv("KUBECONFIG", str(self._kubeconfig))
            patch.setattr(operation_runner, "PAUSE", operation_runner.PAUSE / _SPEED_UP)
            patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
            stack.enter_context(_collecting_tracebacks(self.tracebacks))
            stack.enter_context(self._processes())
            self._running = stack.pop_all()

    def pause(self):
        running, self._running = self._running, None
        if running:
            running.close()

    @contextmanager
    def _own_database(self):
        with self._db_blocker.unblock(), pytest.MonkeyPatch.context() as patch:
            self.call(_close_every_connection)
            # Every thread's connection reads this one dictionary when it opens.
            patch.setitem(connections.settings["default"], "NAME", self._database)
            try:
                yield
            finally:
                self.call(_close_every_connection)

    @contextmanager
    def _processes(self):
        config = config_for(self._application)
        config.timeout_graceful_shutdown = 10
        web, runner, tasks = Server(config), asyncio.Runner(loop_factory=asyncio.new_event_loop), _Tasks()
        loop = runner.get_loop()

        def send_task(name, args=(), *_, countdown=None, **_options):
            loop.call_soon_threadsafe(loop.call_later, countdown or 0, tasks.put, name, args)

        async def serve():
            async with asyncio.TaskGroup() as group:
                others = [group.create_task(job) for job in (Watcher().run(), *tasks.jobs())]
                await web.serve([self._listener.dup()])
                for job in others:
                    job.cancel()
            await asyncio.to_thread(tasks.threads.shutdown)
            # A cancelled call goes on in its thread, and closing SQLite under it would crash the process.
            await in_mirror_thread(lambda: None)
            await in_background_thread(lambda: None)
            await database_sync_to_async(lambda: None)()

        def run():
            with runner:
                try:
                    runner.run(serve())
                except Exception:
                    logger.exception("The console has stopped")

        thread = threading.Thread(target=run, name="console", daemon=True)
        with mock.patch.object(app, "send_task", send_task):
            thread.start()
            try:
                yield
            finally:
                web.should_exit = True
                thread.join(120)
                assert not thread.is_alive(), f"The console does not stop: {asyncio.all_tasks(loop)}"


class _Tasks:
    """What Celery's worker and beat do, with the console's own tasks and schedule."""

    def __init__(self):
        self.threads = ThreadPoolExecutor(_WORKERS, "worker")
        self._queue = asyncio.Queue()

    def put(self, name, args):
        self._queue.put_nowait((name, args))

    def jobs(self):
        yield from (self._work() for _ in range(_WORKERS))
        yield from (self._beat(entry) for entry in settings.CELERY_BEAT_SCHEDULE.values())

    async def _work(self):
        while True:
            await self._run(*await self._queue.get())

    async def _beat(self, entry):
        while True:
            await asyncio.sleep(entry["schedule"])
            await self._run(entry["task"], ())

    async def _run(self, name, args):
        # Started from the loop, a task also sends its hints on it, as the in-memory channel layer needs.
        try:
            await database_sync_to_async(app.tasks[name].__call__, thread_sensitive=False, executor=self.threads)(*args)
        except Exception:
            logger.exception("The task %s failed", name)


@contextmanager
def _collecting_tracebacks(found):
    class Collector(logging.Handler):
        def emit(self, record):
            if record.exc_info and record.exc_info[1]:
                found.append("".join([f"{record.getMessage()}\n", *traceback.format_exception(record.exc_info[1])]))

    logging.root.addHandler(handler := Collector())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@receiver(connection_created)
def _remember(connection, **_):
    _opened.add(connection)


def _close_every_connection():
    """Threads that outlive a test, such as the mirror's, would otherwise stay on the other database."""
    for connection in list(_opened):
        connection.inc_thread_sharing()
        connection.close()
        connection.dec_thread_sharing()
