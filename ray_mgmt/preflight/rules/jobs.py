"""A RayJob's own settings, and a RayCronJob's."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.rules.ray_resources import Capacity, numbers_in
from ray_mgmt.preflight.rules.schema import not_a_choice
from ray_mgmt.preflight.rules.start_params import json_mapping

CLUSTER_KEY = "ray.io/cluster"
_ALWAYS = (1, 2)
_SHORTEST_DEADLINE = 30
_SCHEDULE_WORDS = re.compile(r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every \S+)")


def _target(ray: RayManifest) -> Iterator[Finding]:
    selector = ray.job["clusterSelector"]
    if ray.is_job and not selector and not ray.cluster.given:
        yield ray.job.error("no-cluster", _("A job needs either a rayClusterSpec or a clusterSelector."), _("Add one."))
    elif selector and not selector[CLUSTER_KEY]:
        keys = selector.entries()
        patch = keys[0].move(selector[CLUSTER_KEY]) if len(keys) == 1 and keys[0] else []
        message = _("A clusterSelector names its cluster under the key ray.io/cluster.")
        yield selector.error("cluster-selector", message, _("Write ray.io/cluster: and the cluster's name."), patch)
    elif selector and ray.cluster:
        message = _("The job runs on the cluster that clusterSelector names, so this is unused.")
        yield ray.cluster.warning("cluster-selector", message, _("Keep one of them."), ray.cluster.remove())


def _suspension(ray: RayManifest) -> Iterator[Finding]:
    suspend, shutdown = ray.job["suspend"], ray.job["shutdownAfterJobFinishes"]
    if suspend and ray.job["clusterSelector"]:
        message = _("A job on an existing cluster cannot be suspended.")
        yield ray.refused(_ALWAYS, suspend.error("suspend", message, _("Remove it."), suspend.remove()))
    elif suspend and not shutdown:
        message = _("Only a job that deletes its cluster afterwards can be suspended.")
        fix = _("Set shutdownAfterJobFinishes to true.")
        yield ray.refused(_ALWAYS, suspend.error("suspend", message, fix, shutdown.set(True)))


def _limits(ray: RayManifest) -> Iterator[Finding]:
    job, retries = ray.job, ray.job["backoffLimit"]
    for deadline in (job["activeDeadlineSeconds"], job["preRunningDeadlineSeconds"]):
        if deadline.is_number and deadline.number <= 0:
            message, fix = _("A deadline must be above zero."), _("Leave it out to have none.")
            yield ray.refused(_ALWAYS, deadline.error("deadline", message, fix, deadline.remove()))
        elif 0 < deadline.number < _SHORTEST_DEADLINE and ray.makes_cluster:
            message = _("This time includes the start of the cluster, which takes longer.")
            yield deadline.warning("deadline", message, _("Allow a few minutes more than the job needs."))
    for field in (retries, job.at("submitterConfig", "backoffLimit")):
        if field.number < 0:
            yield field.error("retries", _("This is negative."), _("Use 0 or more."), field.set(0))
    if retries.number > 0 and ray.mode == "InteractiveMode":
        message = _("A job in InteractiveMode cannot be retried.")
        yield ray.refused((1, 4), retries.error("retries", message, _("Remove it."), retries.remove()))
    elif retries.number > 0 and job["clusterSelector"]:
        message = _("A job on an existing cluster cannot be retried.")
        yield ray.refused((1, 6), retries.error("retries", message, _("Remove it."), retries.remove()))


def _mode(ray: RayManifest) -> Iterator[Finding]:
    job, kuberay = ray.job, ray.kuberay
    modes = ["K8sJobMode", "HTTPMode", "InteractiveMode" if kuberay.since(1, 3) else "UserMode"]
    modes += ["SidecarMode"] if kuberay.since(1, 5) else []
    if ray.mode not in modes:
        yield not_a_choice("submission-mode", job["submissionMode"], modes)
    elif ray.mode == "SidecarMode":
        for field in (job[key] for key in ("clusterSelector", "submitterPodTemplate", "submitterConfig") if job[key]):
            message, fix = _("SidecarMode does not support this."), _("Remove it, or use K8sJobMode.")
            yield ray.refused((1, 5), field.error("submission-mode", message, fix, job["submissionMode"].remove()))
        if (policy := ray.head.at("template", "spec", "restartPolicy")).text not in ("", "Never"):
            message = _("In SidecarMode the head must not be restarted.")
            yield ray.refused((1, 5), policy.error("submission-mode", message, _("Write Never."), policy.set("Never")))
    elif ray.mode != "K8sJobMode" and (template := job["submitterPodTemplate"]):
        message = _("Only K8sJobMode has a submitter pod, so this is unused.")
        yield template.warning("submission-mode", message, _("Remove it."), template.remove())


def _submitter(ray: RayManifest) -> Iterator[Finding]:
    policy = ray.submitter.at("spec", "restartPolicy")
    if ray.submitter and policy.text in ("", "Always"):
        message = _("The submitter is a Kubernetes Job, which is rejected unless this is Never or OnFailure.")
        yield policy.error("submitter", message, _("Set restartPolicy to Never."), policy.set("Never"))


def _metadata(ray: RayManifest) -> Iterator[Finding]:
    stated = ray.cluster["rayVersion"] or not ray.kuberay.since(1, 7)
    if ray.job["metadata"] and ray.cluster and stated and ray.mode in ("K8sJobMode", "SidecarMode"):
        yield from ray.needs_ray((2, 6), _("A job's metadata"), _ALWAYS)


def _driver_resources(ray: RayManifest) -> Iterator[Finding]:
    if not ray.job:
        return
    job, capacity, custom = ray.job, Capacity(ray), ray.job["entrypointResources"]
    yield from capacity.check(job["entrypointNumCpus"], {"CPU": job["entrypointNumCpus"].number})
    yield from capacity.check(job["entrypointNumGpus"], {"GPU": job["entrypointNumGpus"].number})
    amounts = ManifestField(json_mapping(custom.text), custom.document)
    if custom.text and not (amounts.given and all(amount.is_number for amount in amounts.entries())):
        fix = _("""Write JSON with numbers, as in '{"name": 1}'.""")
        yield custom.error("entrypoint", _("Ray cannot read these resources, so the job is never submitted."), fix)
    else:
        yield from capacity.check(custom, numbers_in(amounts))
    if not capacity.total("CPU"):
        message = _("No pod of this cluster offers Ray a CPU, so the job's tasks would wait for ever.")
        cpus = ray.head.at("rayStartParams", "num-cpus")
        yield cpus.warning("no-pod-fits", message, _("Add workers, or let the head run tasks."))


def _is_schedule(text: str) -> bool:
    try:
        CronSim(text.replace("?", "*"), datetime.now(UTC))
    except (CronSimError, ValueError):
        return bool(_SCHEDULE_WORDS.fullmatch(text))
    return len(text.split()) == 5


def _cron(ray: RayManifest) -> Iterator[Finding]:
    if ray.kind != kinds.RAY_CRON_JOB.name:
        return
    kind, schedule, zone = (
        ray.root["kind"],
        ray.root.at("spec", "schedule"),
        ray.root.at("spec", "timeZone"),
    )
    if not ray.kuberay.since(1, 6):
        yield kind.error("schedule", _("KubeRay has this kind from 1.6 on."), _("Use one of the console's schedules."))
        return
    yield from ray.gated(kind, "RayCronJob")
    if "TZ=" in schedule.text:
        finding = schedule.error("schedule", _("A schedule cannot name its time zone."), _("Use the field timeZone."))
        yield ray.refused((1, 7), finding)
    elif schedule.text and not _is_schedule(schedule.text):
        yield schedule.error("schedule", _("This is not a cron schedule."), _("Write five fields, as in 0 3 * * *."))
    if zone.given and zone.text not in available_timezones():
        yield zone.error("schedule", _("There is no such time zone."), _("Write a name such as Asia/Shanghai."))


RULES = (_target, _suspension, _limits, _mode, _submitter, _metadata, _driver_resources, _cron)
