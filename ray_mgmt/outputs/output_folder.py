"""Where a job writes its outputs, and making that folder before a job starts on an existing cluster."""

from dataclasses import dataclass

from console.kube import kinds
from console.kube.nested import mapping_at, text_at
from console.kube.objects import Object, dig
from console.mirror.queries import rows
from console.operations.run import Run
from ray_mgmt.core import runtime_variables
from ray_mgmt.core.folders import OUTPUT_MOUNT, OUTPUT_VARIABLE, head_variable, is_shared_output_folder
from ray_mgmt.core.ray_containers import folders_to_make, make_folders_everywhere
from ray_mgmt.preflight.rules.jobs import CLUSTER_KEY


@dataclass(frozen=True)
class OutputFolder:
    path: str
    """As `PodFolder` takes it."""
    to_make: tuple[str, ...] = ()
    is_empty_dir: bool = False

    @property
    def is_on_existing_cluster(self) -> bool:
        """Whether the console made it in the pods of an existing cluster, and so removes it."""
        return is_shared_output_folder(self.path)


def output_folder(spec: Object) -> OutputFolder | None:
    """From a run's spec, which is a RayJob or Ray's record of a job."""
    variables = mapping_at(spec, "runtime_env", "env_vars")
    variables = variables or runtime_variables.read(text_at(spec, "spec", "runtimeEnvYAML"))
    if path := text_at(variables, OUTPUT_VARIABLE):
        return OutputFolder(path, tuple(folders_to_make(variables)))
    if "kind" in spec and not dig(spec, "spec", "clusterSelector") and (entry := head_variable(spec, OUTPUT_VARIABLE)):
        return OutputFolder(f"${OUTPUT_VARIABLE}", is_empty_dir=entry.get("value") == OUTPUT_MOUNT)
    return None


def make_job_folders(run: Run, obj: Object) -> None:
    if obj["kind"] != kinds.RAY_JOB.name or not (name := text_at(obj, "spec", "clusterSelector", CLUSTER_KEY)):
        return
    named = rows(run.cluster, kinds.RAY_CLUSTER.name).filter(namespace=run.operation.namespace, name=name)
    if ray_cluster := named.defer("body").first():
        run.check()
        make_folders_everywhere(
            run.cluster, ray_cluster, runtime_variables.read(text_at(obj, "spec", "runtimeEnvYAML"))
        )
