from django.utils import timezone

from console.accounts.reserved_namespaces import why_reserved
from console.mirror.models import MirroredObject


def test_the_charts_namespace_is_reserved_however_the_cluster_was_added(cluster):
    for namespace, program in {"ops": "raydeck", "shop": "web"}.items():
        facts = {"uid": program, "created_at": timezone.now(), "labels": {"app.kubernetes.io/name": program}}
        MirroredObject.objects.create(cluster=cluster, kind="Deployment", namespace=namespace, name="web", **facts)

    assert [why_reserved(cluster, name) for name in ("ops", "shop")] == ["The console itself runs in ops.", None]
