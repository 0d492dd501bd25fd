from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ColocationConfig(AppConfig):
    name = "colocation"
    verbose_name = _("Colocation")

    def ready(self) -> None:
        from colocation import mirrored, objects  # noqa: F401 (these imports register things)
        from colocation.descheduling import moving  # noqa: F401
        from colocation.pages import beside_koordinator
        from colocation.policy import steps  # noqa: F401
        from colocation.profiling import sampler  # noqa: F401
        from colocation.usage import recorder  # noqa: F401
        from colocation.workloads import built_in, resizing  # noqa: F401
        from console.accounts.roles import Role
        from console.clusters.needs import Feature
        from console.web import navigation, panels

        panels.register("addon", beside_koordinator)
        navigation.register(
            navigation.Entry(
                _("Colocation"), "layers", "colocation", 30, cluster_role=Role.VIEWER, features=(Feature.COLOCATION,)
            )
        )
        navigation.register(
            navigation.Entry(_("Resource profiling"), "ruler", "profiling", 31, features=(Feature.PROFILING,))
        )
