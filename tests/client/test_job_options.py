import shlex

import click
import pytest

from ray_mgmt.create.group_serializers import WorkerGroup
from ray_mgmt.create.serializers import NewRayJob
from raydeck import Finding, JobFields, Refused, fields
from raydeck.cli.job_options import OPTIONS, JobCommand, as_written, in_terms_of_options

CONTAINER = "spec.rayClusterSpec.workerGroupSpecs[0].template.spec.containers[0]"


def parsed(line):
    given = JobCommand("submit").make_context("submit", shlex.split(line)).params
    return {name: value for name, value in given.items() if value is not None}


def test_every_field_of_a_new_job_has_an_option_and_a_type():
    served = set(NewRayJob().fields) - {"namespace", "entrypoint"}

    assert served - OPTIONS.keys() == set()
    assert OPTIONS.keys() == JobFields.__annotations__.keys()
    assert fields.spelt_out(dict.fromkeys(OPTIONS, 1)).keys() <= served
    assert fields.WorkerGroup.__annotations__.keys() == WorkerGroup().fields.keys()


def test_options_become_what_the_api_takes(monkeypatch):
    monkeypatch.setenv("WANDB_KEY", "k")
    given = parsed(
        "--env A=1=2 --env WANDB_KEY --no-shutdown --worker-memory 8Gi --worker-memory-limit 9Gi --worker-gpus 1 "
        "--workers 0 --pod-volume PersistentVolumeClaim/data:/data:ro --head-toleration gpu:NoSchedule "
        "--pod-env-from Secret/keys --pip pandas==2.2.3"
    )

    body = fields.spelt_out(given)

    assert NewRayJob.checked(body).validated_data == {
        "env": {"A": "1=2", "WANDB_KEY": "k"},
        "shutdown": False,
        **{"workers": 0, "worker_memory_request": "8Gi", "worker_memory_limit": "9Gi", "worker_gpus": 1},
        "pod_volumes": [{"source": "PersistentVolumeClaim/data", "path": "/data", "read_only": True}],
        "head_tolerations": [{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "pod_env_from": [{"source": "Secret/keys"}],
        "pip": ["pandas==2.2.3"],
    }


@pytest.mark.parametrize(
    "line", ["--env NOT_SET_HERE", "--label x", "--pod-volume /data", "--worker-group {", "--script no"]
)
def test_a_bad_value_names_its_option(line):
    with pytest.raises(click.BadParameter) as raised:
        parsed(line)
    assert line.split()[0] in raised.value.format_message()


def test_options_go_before_the_project_file():
    saved = fields.spelt_out({"env": {"A": "1", "B": "1"}, "head_cpu": 1, "worker_memory_limit": "1Gi", "retries": 1})
    given = fields.spelt_out({"env": {"B": "2"}, "head_size": "large", "worker_memory": "2Gi"})

    assert fields.merged(saved, given) == {
        "env": {"A": "1", "B": "2"},
        "head_size": "large",
        "worker_memory_request": "2Gi",
        "worker_memory_limit": "2Gi",
        "retries": 1,
    }
    with pytest.raises(Refused, match=r"wokers is not a field of a job\. Did you mean workers\?"):
        fields.spelt_out({"wokers": 1})


@pytest.mark.parametrize(
    ("field", "place"),
    [
        ("pod_volumes[0].source", "--pod-volume"),
        ("metadata.name", "--name"),
        ("spec.entrypoint", "the command"),
        (f"{CONTAINER}.resources.limits.memory", "--worker-memory-limit"),
        (f"{CONTAINER}.resources.limits.memory".replace("[0]", "[1]", 1), "--worker-group"),
        ("spec.rayClusterSpec.headGroupSpec.template.spec.containers[0].resources.requests.cpu", "--head-cpu-request"),
        ("worker_groups[0].gpus", "--worker-gpus"),
        ("spec.rayClusterSpec.headGroupSpec.template", "the head"),
        ("spec.rayClusterSpec.workerGroupSpecs[0].template", "the workers"),
        ("use_requirements", ""),
        ("kind", ""),
        ("spec.other", "spec.other"),
    ],
)
def test_a_finding_is_placed_at_its_option(field, place):
    assert in_terms_of_options(Finding("No.", field=field), {})[0] == place


@pytest.mark.parametrize(
    ("line", "project", "field", "place"),
    [
        ("--head-memory 4GB", [], "head_memory_request", "--head-memory"),
        ("--submitter-cpu two", [], "submitter_cpu_limit", "--submitter-cpu"),
        ("--worker-memory 1Gi", [], f"{CONTAINER}.resources.limits.memory", "--worker-memory"),
        ("--head-cpu-limit x --head-cpu 1", [], "head_cpu_limit", "--head-cpu-limit"),
        ("--head-cpu-limit 1 --head-cpu x", [], "head_cpu_request", "--head-cpu"),
        ("", ["head_memory"], "head_memory_limit", "raydeck.toml: head_memory"),
        ("--head-memory 4GB", ["head_memory_limit"], "head_memory_limit", "--head-memory"),
        ("--worker-group memory=4Gi", [], "worker_groups[0].memory", "--worker-group: memory of group 1"),
        ("--worker-group name=a", [], f"{CONTAINER}.resources.limits.memory", "--worker-group"),
        ("", ["worker_groups"], "worker_groups[1].gpus", "raydeck.toml: worker_groups: gpus of group 2"),
    ],
)
def test_a_finding_is_placed_at_what_the_user_wrote(line, project, field, place):
    assert in_terms_of_options(Finding("No.", field=field), as_written(parsed(line), project))[0] == place


def test_a_patch_is_given_as_options_only_if_all_of_it_can_be():
    path = "/spec/rayClusterSpec/headGroupSpec/template/spec/containers/0/resources/limits/memory"
    patch = [{"op": "replace", "path": path, "value": "2Gi"}]

    def fix(steps):
        return in_terms_of_options(Finding("", fix="Raise it.", patch=steps), {})[1]

    assert fix(patch) == "Raise it. Try --head-memory-limit 2Gi"
    assert fix([*patch, {"path": "/spec/x"}]) == "Raise it."
