"""The getting-started checklist: the steps from no cluster to a finished job, and which are done."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse

from addons.catalog.kuberay import KUBERAY
from addons.releases.status import AddonState
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.queries import visible_runs


@dataclass(frozen=True)
class ChecklistStep:
    name: str
    title: str
    done: bool
    hint: str
    button: str = ""
    url: str = ""
    """The page where the caller can take the step, if they may."""


@dataclass(frozen=True)
class Checklist:
    steps: list[ChecklistStep]

    @property
    def next(self) -> ChecklistStep | None:
        return next((step for step in self.steps if not step.done), None)


def checklist_of(access: Access, cluster: Cluster | None) -> Checklist:
    runs = visible_runs(access, cluster).defer("spec") if cluster else JobRun.objects.none()
    newest, has_succeeded = runs.first(), runs.filter(status=JobRun.Status.SUCCEEDED).exists()
    may_create = cluster and access.can_somewhere(Role.DEVELOPER, cluster)
    return Checklist(
        [
            ChecklistStep(
                "cluster",
                _("Connect a cluster"),
                cluster is not None,
                _("Ray will run on a Kubernetes cluster of yours."),
            ),
            _kuberay(access, cluster),
            ChecklistStep(
                "job",
                _("Submit a script"),
                newest is not None,
                _("Paste a Python script, and it runs on a Ray cluster of its own."),
                _("Run a job"),
                reverse("ray-new", args=[cluster.name, "rayjobs"]) if cluster and may_create else "",
            ),
            ChecklistStep(
                "result",
                _("See it succeed"),
                has_succeeded,
                _("Its page shows what it prints. If it is stuck or has failed, that page says why and what to do."),
                _("Open the latest run"),
                newest.get_absolute_url() if newest else "",
            ),
        ]
    )


def _kuberay(access: Access, cluster: Cluster | None) -> ChecklistStep:
    title, hint = _("Start KubeRay"), _("It is the add-on that starts Ray on Kubernetes.")
    if cluster is None:
        return ChecklistStep("kuberay", title, False, hint)
    state = AddonState(KUBERAY, cluster)
    if not access.can(Role.OPERATOR, cluster):
        hint, button, url = _("An operator of this cluster can see to it in the plugin center."), "", ""
    elif state.status == "not_installed":
        button, url = _("Install KubeRay"), reverse("addon-configure", args=[cluster.name, KUBERAY.name])
    else:
        button, url = _("See KubeRay"), state.get_absolute_url()
    return ChecklistStep("kuberay", title, state.status == "running", hint, button, url)


def card(request: HttpRequest, cluster: Cluster | None) -> str:
    """For those who can run a job, until one has succeeded or they hide it."""
    access = Access.of(request)
    if cluster:
        is_shown = access.can_somewhere(Role.DEVELOPER, cluster)
        is_shown = is_shown and not visible_runs(access, cluster).filter(status=JobRun.Status.SUCCEEDED).exists()
    else:
        is_shown = access.is_administrator and not access.clusters().exists()
    if not is_shown or "hide-checklist" in request.COOKIES:
        return ""
    return render_to_string("ray/overview/checklist.html", {"checklist": checklist_of(access, cluster)}, request)


def card_on_kuberay_page(request: HttpRequest, cluster: Cluster | None) -> str:
    """KubeRay's install ends on its page, so the next step is offered there."""
    is_kuberay = request.resolver_match and request.resolver_match.kwargs.get("name") == KUBERAY.name
    return card(request, cluster) if is_kuberay else ""
