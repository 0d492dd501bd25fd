import os

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from sandbox.core.layout import NETWORK


class SandboxConfig(AppConfig):
    name = "sandbox"
    verbose_name = _("Sandbox")

    def ready(self) -> None:
        from console.clusters import image_builds
        from console.launcher import extra_processes
        from console.web.pages import panels
        from sandbox.image_builds import request_build
        from sandbox.launch import sandbox_process
        from sandbox.views import notice, progress

        # No proxy can reach the sandbox's network. Helm and other child processes inherit this too.
        if os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY"):
            direct = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")).split(",")
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, dict.fromkeys([*direct, NETWORK])))
        extra_processes.register(sandbox_process)
        image_builds.register(request_build)
        panels.register("clusters", progress)
        panels.register("cluster", notice)
