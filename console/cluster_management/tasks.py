from console.cluster_management import pod_security
from console.core.celery import app


@app.task
def secure_namespaces() -> None:
    pod_security.secure_all()
