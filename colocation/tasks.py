from django.utils import timezone

from colocation.profiling import store
from colocation.usage import history
from console.core.celery import app


@app.task
def forget_old() -> None:
    history.forget_old(timezone.now())
    store.forget_old(timezone.now())
