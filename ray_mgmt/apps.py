from django.apps import AppConfig


class RayConfig(AppConfig):
    name = "ray_mgmt"
    verbose_name = "Ray"

    def ready(self) -> None:
        from console.clusters.needs import Feature
        from console.web import navigation
        from ray_mgmt import creation, deletion, mirrored, search, uninstalling  # noqa: F401 (they register themselves)
        from ray_mgmt.workloads import WORKLOADS

        features = (Feature.LISTS, Feature.WORKLOADS, Feature.LOGS, Feature.DASHBOARD, Feature.TERMINAL)
        for order, workload in enumerate(WORKLOADS.values(), start=20):
            arguments = (workload.kind.plural,)
            navigation.register(
                navigation.Entry(
                    workload.title, workload.icon, "ray-list", order, url_arguments=arguments, features=features
                )
            )
