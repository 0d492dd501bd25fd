"""Why pods cannot start, in plain words."""

from collections.abc import Callable, Sequence

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.pods import IMAGE_TROUBLE, Trouble
from console.mirror.models import MirroredObject
from console.mirror.summaries import PodSummary

EXPLAINERS: list[Callable[[Sequence[MirroredObject]], list[Finding]]] = []
"""Diagnoses that a higher layer adds, to explain more than the pods' statuses do. They read only the database."""


def pod_findings(pods: Sequence[MirroredObject]) -> list[Finding]:
    """One finding for each kind of trouble, however many pods have it."""
    findings = [finding for explain in EXPLAINERS for finding in explain(pods)]
    explained = {finding.object for finding in findings}
    troubled = ((pod.name, PodSummary.of(pod).trouble) for pod in pods if str(pod) not in explained)
    findings += [trouble_finding(name, Trouble(**trouble)) for name, trouble in troubled if trouble]
    return list({finding.code: finding for finding in reversed(findings)}.values())


def trouble_finding(pod: str, trouble: Trouble) -> Finding:
    if trouble.reason == "Unschedulable":
        code, message = "unschedulable", _("No node has room for this pod, or none matches it.")
        fix = _("Lower its CPU or memory request, delete something that is idle, or add a node.")
    elif trouble.reason in IMAGE_TROUBLE:
        code, message = "image-pull", _("The image cannot be pulled.")
        fix = _("Check its name and tag, and that the nodes can reach its registry.")
    elif trouble.reason == "OOMKilled":
        code, message, fix = (
            "out-of-memory",
            _("A container keeps running out of memory."),
            _("Raise its memory limit."),
        )
    elif trouble.reason == "CrashLoopBackOff":
        code, message, fix = "crash-loop", _("A container keeps exiting."), _("Its log says why.")
    else:
        code, message, fix = "container-not-created", _("A container cannot be created."), ""
    return Finding(code=code, message=message, fix=fix, object=f"{kinds.POD.name}/{pod}", evidence=trouble.evidence)
