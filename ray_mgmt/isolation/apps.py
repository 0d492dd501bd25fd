from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class IsolationConfig(AppConfig):
    name = "ray_mgmt.isolation"
    verbose_name = _("Isolation")

    def ready(self) -> None:
        from console.accounts.roles import Role
        from console.clusters.needs import Feature
        from console.web import navigation
        from ray_mgmt import parts
        from ray_mgmt.isolation import applying  # noqa: F401 (it registers itself)
        from ray_mgmt.isolation.protection import protection_of

        parts.add("cards", parts.Part("ray/isolation/protection.html", 1, protection_of))
        navigation.register(
            navigation.Entry(
                _("Isolation"), "fence", "isolation", 86, cluster_role=Role.OPERATOR, features=(Feature.ISOLATION,)
            )
        )
