from console.core.celery import app
from ray_mgmt.isolation import applying


@app.task
def apply_policies() -> None:
    applying.apply_everywhere()
