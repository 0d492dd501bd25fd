import pytest

from ray_mgmt.core.specs import masked
from tests.ray_mgmt.samples import obj, pod_spec, ray_cluster, ray_job, ray_service

ENV = {"env": [{"name": "KEY", "value": "hunter2"}]}


@pytest.mark.parametrize(
    "given",
    [
        ray_cluster(pod=pod_spec(ENV)),
        ray_cluster(pod=pod_spec(initContainers=[ENV])),
        ray_cluster(rayStartParams={"redis-password": "hunter2"}),
        obj("RayCluster", "a", spec={"autoscalerOptions": ENV}),
        obj("RayCluster", "a", spec={"gcsFaultToleranceOptions": {"redisPassword": {"value": "hunter2"}}}),
        ray_job(submitterPodTemplate={"spec": pod_spec(ENV)}),
        ray_job(runtimeEnvYAML="env_vars: {KEY: hunter2}"),
        ray_job() | {"status": {"message": "failed to unmarshal RuntimeEnvYAML: env_vars:\n\tKEY: hunter2: yaml"}},
        ray_service(serveConfigV2="applications: [{runtime_env: {env_vars: {KEY: hunter2}}}]"),
    ],
)
def test_masking_hides_the_value_and_leaves_the_original(given):
    assert "hunter2" not in str(masked(given))
    assert "hunter2" in str(given)


def test_references_and_tolerations_stay_readable():
    reference = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "hub"}}}
    cluster = ray_cluster(pod=pod_spec({"env": [reference]}, tolerations=[{"key": "pool", "value": "gpu"}]))
    assert masked(cluster) == cluster
