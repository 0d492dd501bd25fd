import asyncio
import threading
from contextlib import contextmanager, suppress

from asgiref.sync import sync_to_async
from django.db import connections

from console.mirror.models import MirroredObject, Sync
from console.mirror.threads import in_background_thread, in_mirror_thread


@contextmanager
def running(job):
    """Runs a coroutine that never returns, on an event loop of its own."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)
        # This also waits for a query that the job left running.
        for on_its_thread in (in_mirror_thread, in_background_thread, sync_to_async(lambda work: work())):
            loop.run_until_complete(on_its_thread(connections.close_all))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(30)
        assert not thread.is_alive(), f"Still running after being cancelled: {asyncio.all_tasks(loop)}"
        loop.close()


def names(kind, **filters):
    return sorted(MirroredObject.objects.filter(kind=kind.name, **filters).values_list("name", flat=True))


def state_of(kind):
    return Sync.objects.filter(kind=kind.name).values_list("state", flat=True).first()
