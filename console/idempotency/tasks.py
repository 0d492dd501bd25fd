from console.core.celery import app
from console.idempotency.models import UsedKey


@app.task
def forget_expired() -> None:
    UsedKey.expired().delete()
