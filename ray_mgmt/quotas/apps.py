from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class QuotasConfig(AppConfig):
    name = "ray_mgmt.quotas"
    verbose_name = _("Quotas and queues")

    def ready(self) -> None:
        from addons.catalog.kueue import KUEUE
        from addons.lifecycle.uninstall import UNINSTALL_HOOKS
        from console.cluster_management import namespaces
        from console.clusters import rbac
        from console.kube import kinds
        from console.kube.permissions import permissions
        from console.operations import procedures
        from console.web.pages import panels
        from ray_mgmt.quotas import applying, mirrored, upkeep, views

        procedures.register(applying.SET_QUOTA, upkeep.UPDATE_QUEUE, upkeep.CREATE_PRIORITY_CLASSES)
        mirrored.watch_kinds()
        panels.register("namespace", views.card, first=True)
        panels.register("namespaces", views.list_card)
        namespaces.QUOTA_SETTERS.append(applying.set_quota)
        UNINSTALL_HOOKS[KUEUE.name] = applying.KUEUE_UNINSTALL_HOOKS
        writing = [
            permissions(kinds.NAMESPACE, "get"),
            permissions(kinds.RESOURCE_QUOTA, "create", "patch", "delete"),
            permissions(kinds.CLUSTER_QUEUE, "get", "create", "patch", "delete"),
            permissions(kinds.LOCAL_QUEUE, "get", "create", "delete"),
            permissions(kinds.RESOURCE_FLAVOR, "create"),
            permissions(kinds.WORKLOAD_PRIORITY_CLASS, "create"),
        ]
        rbac.register({rbac.Feature.QUEUES: writing})
