"""The texts of the causes that lie inside Ray, each with its fix."""

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

SEE_EVIDENCE = _("The evidence has the reason as it was given.")
SEE_LOG = _("The end of its log is below.")

RAY: dict[str, tuple[StrOrPromise, StrOrPromise]] = {
    "head-lost": (
        _("The head stopped while the job was running, and Ray's record of the job went with it."),
        _("Mend what stopped the head, and run the job again. With backoffLimit it is retried on a new cluster."),
    ),
    "head-missing": (_("Its head pod is gone."), _("The operator replaces it, unless the cluster belongs to a job.")),
    "deadline-exceeded": (
        _("It was stopped at its deadline of %(seconds)s seconds, which includes its cluster's start."),
        _("Mend what held it up, or raise the deadline."),
    ),
    "submission-failed": (_("The job could not be submitted to Ray."), _("The end of the submitter's log is below.")),
    "job-failed": (_("The job failed (%(reason)s)."), SEE_EVIDENCE),
    "job-failed.exit": (_("The job's command exited with code %(exit)s."), SEE_LOG),
    "job-killed": (
        _("The job's process was killed, most likely for using too much memory."),
        _("Raise the head's memory limit, or move the heavy work from the script into tasks."),
    ),
    "pip-install": (
        _("Its pip requirements could not be installed."),
        _("Correct the requirement that pip names in the evidence, or build the packages into the image."),
    ),
    "pip-install.package": (
        _("pip could not install %(package)s: no such package or version was found."),
        _("Correct its name or version, and check that it exists for the image's Python."),
    ),
    "pip-install.untrusted": (
        _("pip ignores the package index at %(host)s, because it does not use HTTPS."),
        _("Use its https:// address, or name it in PIP_TRUSTED_HOST."),
    ),
    "pip-install.offline": (
        _("pip could not install its requirements, because the pods cannot reach the package index."),
        _("Set PIP_INDEX_URL to an index that they can reach, or build the packages into the image."),
    ),
    "runtime-env": (
        _("Its runtime environment could not be set up."),
        _("Check the working directory, modules and packages that it names, and that the pods can fetch them."),
    ),
    "runtime-env.slow": (
        _("Its runtime environment was not installed within Ray's time limit."),
        _("Build large packages into the image, or raise config.setup_timeout_seconds in the runtime environment."),
    ),
    "missing-module": (
        _("The Python module “%(module)s” is not installed."),
        _(
            "Check its spelling. Add its package to the pip requirements or to the image, or if it is your own, send "
            "it along with the code."
        ),
    ),
    "missing-module.part": (
        _("Python found “%(package)s”, but no module “%(module)s” in it."),
        _(
            "Check its spelling. If it is your own, check that its file is sent with the code. If not, it may need "
            "another version of the package, or a further package."
        ),
    ),
    "script-missing": (
        _("The file %(file)s does not exist where the job runs."),
        _("Correct the path in the command, or mount or upload the file."),
    ),
    "exception": (_("The code raised %(exception)s"), _("The traceback shows where.")),
    "exception.placed": (_("The code raised %(exception)s"), _("Look at line %(line)s of %(file)s.")),
    "exception.file": (
        _("The code raised %(exception)s"),
        _(
            "Pods do not share their files: upload it with the code, or keep it in a bucket or a shared volume. If it "
            "is there, check the path at line %(line)s of %(file)s."
        ),
    ),
    "exception.checkpoints": (
        _("The code needs RAYDECK_CHECKPOINT_DIR, which is set only where there is storage for checkpoints."),
        _(
            "Have an operator name a volume claim or a bucket under Defaults on the namespace's page, and run the job "
            "again on a new Ray cluster. Or read the variable with os.environ.get, and do without checkpoints."
        ),
    ),
    "exception.config": (
        _("Ray rejects the LLM's configuration: %(exception)s"),
        _("Correct the fields that it names, for the version of Ray in the image."),
    ),
    "task-out-of-memory": (
        _("Ray killed a task or actor because its pod was running out of memory."),
        _("Raise the group's memory limit, or run fewer tasks at once by giving each more CPUs."),
    ),
    "task-out-of-memory.driver": (
        _("Ray killed the job's own process because its pod was running out of memory."),
        _("Raise the head's memory limit, or move the heavy work from the script into tasks."),
    ),
    "worker-died": (
        _("A process that ran a task or actor died."),
        _("Its pod may have run out of memory or been removed. Look at the pods' restarts and events."),
    ),
    "worker-died.node": (
        _("A pod that ran a task or actor went away."),
        _("It may have been evicted, preempted or scaled down. Allow retries, with FailureConfig for Ray Train."),
    ),
    "worker-died.object": (
        _("Ray lost an object, because the process or pod that held it went away."),
        _("Its pod may have run out of memory or been removed. Look at the pods' restarts and events."),
    ),
    "job-not-scheduled.setup": (
        _("The job did not start within Ray's time limit, most likely because its runtime environment was not ready."),
        _("Check that the pods can reach the package index and the working directory, or build them into the image."),
    ),
    "job-not-scheduled": (
        _("Ray found no node for the job's own command."),
        _("Lower the CPUs, GPUs or resources of the entrypoint, or add a group that has them."),
    ),
    "resource-missing": (
        _("Ray is waiting for the resource %(resource)s, which no group of this cluster has."),
        _("Add a worker group that has it, or stop asking for it. Until then the work waits for ever."),
    ),
    "resource-missing.nodes": (
        _("Ray is waiting for a GPU, and no node of this Kubernetes cluster has one."),
        _(
            "Run it on CPUs or on another cluster, or ask an operator for GPU nodes. A worker group with GPUs helps "
            "only where nodes are added on demand."
        ),
    ),
    "resource-missing.undeclared": (
        _(
            "Ray is waiting for %(resource)s. The group “%(group)s” is at zero, and the autoscaler knows only the "
            "resources in its spec."
        ),
        _("If its pods have that, declare it in the group's resources or rayStartParams, or set its minReplicas to 1."),
    ),
    "resource-missing.size": (
        _("Ray is waiting for %(demand)s on one node, which is more than any pod of this cluster has."),
        _("Ask for less, or add a worker group with larger pods. Until then the work waits for ever."),
    ),
    "resource-missing.total": (
        _("A placement group needs %(demand)s in all, which is more than this cluster can ever have."),
        _("Ask for fewer workers in the code, or raise a group's replicas or its maximum."),
    ),
    "serve-config": (_("Ray Serve rejects the Serve config."), _("Correct what the evidence names in serveConfigV2.")),
    "serve-failed": (_("The Serve application “%(application)s” is %(status)s."), SEE_EVIDENCE),
    "service-timeout": (
        _("It did not become ready within its time limit, and the operator has given up."),
        _("Mend what held it up, or raise ray.io/initializing-timeout, and create it again."),
    ),
}
