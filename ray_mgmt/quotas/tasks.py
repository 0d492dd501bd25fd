from console.core.celery import app
from ray_mgmt.quotas import upkeep


@app.task
def reconcile_queues() -> None:
    upkeep.reconcile_queues()
