from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class SandboxConfig(AppConfig):
    name = "sandbox"
    verbose_name = _("Sandbox")

    def ready(self) -> None:
        from console.clusters import image_builds
        from console.launcher import extra_processes
        from console.web.pages import panels
        from sandbox.image_builds import supply
        from sandbox.launch import join
        from sandbox.views import notice, progress

        extra_processes.register(join)
        image_builds.register(supply)
        panels.register("clusters", progress)
        panels.register("cluster", notice)
