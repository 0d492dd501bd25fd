from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class RayConfig(AppConfig):
    name = "ray_mgmt"
    verbose_name = "Ray"

    def ready(self) -> None:
        from console.clusters import rbac
        from console.clusters.rbac import Feature
        from console.kube import kinds
        from console.mirror.followers import follow
        from console.operations import procedures
        from console.search import finders
        from console.web.pages import navigation
        from ray_mgmt.changes import admitted_services, first_idle_rule
        from ray_mgmt.core import kueue, mirrored
        from ray_mgmt.core.workloads import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
        from ray_mgmt.create.actions import AFTER_CREATING
        from ray_mgmt.history import page_sections as run_sections
        from ray_mgmt.history.queries import recent_runs
        from ray_mgmt.objects import page_sections
        from ray_mgmt.preflight import notices, reclaimed_capacity, temporary_owner
        from ray_mgmt.rbac import PERMISSIONS
        from ray_mgmt.web.job_pages import has_dashboard
        from ray_mgmt.web.search import FINDERS

        rbac.register(PERMISSIONS)
        mirrored.watch_kinds()
        kueue.watch_kinds()
        reclaimed_capacity.extend_mirror()
        AFTER_CREATING.append(first_idle_rule.add_rule)
        AFTER_CREATING.append(temporary_owner.remove_owner)
        admitted_services.extend_mirror()
        procedures.register(admitted_services.START_SERVICE)
        follow(admitted_services.keep_starting, after=[kinds.RAY_SERVICE, kinds.RAY_CLUSTER])
        finders.register(*FINDERS)
        page_sections.add("cards", page_sections.Section("ray/preflight/notices.html", 0, notices.notices_of))
        page_sections.add("cards", page_sections.Section("ray/queues/place.html", -1, lambda ray: ray.place))
        page_sections.add("cards", page_sections.Section("ray/history/card.html", 30, recent_runs))
        run_sections.add("buttons", run_sections.Section("ray/history/dashboard_button.html", 0, has_dashboard))
        features = (Feature.LISTS, Feature.WORKLOADS, Feature.LOGS, Feature.DASHBOARD, Feature.TERMINAL)
        for order, workload in enumerate((RAY_JOBS, RAY_SERVICES, RAY_CLUSTERS), start=20):
            arguments = (workload.kind.plural,)
            navigation.register(
                navigation.Entry(
                    workload.title, workload.icon, "ray-list", order, url_arguments=arguments, features=features
                )
            )
        navigation.register(
            navigation.Entry(_("All clusters"), "layout-grid", "fleet-overview", 100, group=navigation.FLEET),
            navigation.Entry(_("All jobs"), "list", "fleet-jobs", 101, group=navigation.FLEET),
        )
