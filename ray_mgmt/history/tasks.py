from console.core.celery import app
from ray_mgmt.history import retention


@app.task
def enforce_retention() -> None:
    retention.forget_old_runs()
    retention.enforce_total_size()
