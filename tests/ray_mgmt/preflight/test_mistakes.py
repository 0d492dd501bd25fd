"""Each row: the changes to a sound object, then the one finding's severity and field. A + says one click mends it."""

import pytest

from tests.ray_mgmt.preflight.checking import SERVE, assert_one_finding, check, sound
from tests.ray_mgmt.samples import obj, pod_spec

SCALING = {"C.enableInTreeAutoscaling": True}
REDIS = {"C.gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
EXISTING = {"spec.rayClusterSpec": None, "spec.clusterSelector": {"ray.io/cluster": "shared"}}
DEPLOYMENT = SERVE + "  deployments:\n  - name: A\n"
ONE_CPU = "    ray_actor_options: {num_cpus: 1}\n"
DASHBOARD = {"name": "dashboard", "containerPort": 8265}


def env(name, value="1"):
    return {"Hc.env": [{"name": name, "value": value}]}


def param(name, value, outcome, group="H"):
    return {f"{group}.rayStartParams.{name}": value}, outcome and f"{outcome} {group}.rayStartParams.{name}"


def at(field, value, outcome, more=None):
    return {field: value} | (more or {}), outcome and f"{outcome} {field}"


def rule(policy, ttl=0):
    return {"policy": policy, "condition": {"jobStatus": "FAILED", "ttlSeconds": ttl}}


CLUSTERS = [
    ({}, ""),
    at("C.workerGroupSpec", [], "error"),
    at("Wc.resources.limits.cpu", 0.5, "error+"),
    at("Wc.resources.limits.cpu", "0.5", ""),
    at("H.headService.spec.type", "Nodeport", "error+"),
    at("Hp.automountServiceAccountToken", False, "warning+", SCALING),
    at("Hp.automountServiceAccountToken", False, ""),
    at("Wc.image", "registry.example.com/team/ray:2.46.0", "warning+"),
    at("Wc.image", "python:3.11", "warning"),
    at("Wc.image", "python:3.11", "", {"Wc.args": ["pip install ray"]}),
    ({"Wp.initContainers": [{"name": "wait-gcs-ready", "image": "a"}]}, "warning Wp.initContainers[0].name"),
    ({"Wp.tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}, "error+ Wp.tolerations[0].value"),
    ({"Wp.tolerations": [{"key": "a", "operator": "Equals"}]}, "error+ Wp.tolerations[0].operator"),
    ({"Wp.tolerations": [{"key": "a", "effect": "NO_SCHEDULE"}]}, "error+ Wp.tolerations[0].effect"),
    param("address", "demo-head-svc:6379", "warning+"),
    param("address", "localhost:6379", "warning+", "W"),
    param("address", "demo-head-svc:6379", "", "W"),
    param("temp-dir", "tmp/ray", "error"),
    param("temp-dir", "/data/ray", ""),
    param("min-worker-port", "20000", "error"),
    at("H.rayStartParams.node-manager-port", "25000", "error", {"H.rayStartParams.max-worker-port": "30000"}),
    at("H.rayStartParams.node-manager-port", "15000", "", {"H.rayStartParams.max-worker-port": "11000"}),
    at("C.enableInTreeAutoScaling", False, "error+"),
    at("enableInTreeAutoscaling", False, "error+"),
    at("H.rayVersion", "2.52.0", "error+"),
    at("H.replicas", 1, "error+"),
    at("W.nodeSelector", {"a": "b"}, "error+"),
    at("Hc.volumes", [], "error+"),
    at("Wp.env", [{"name": "A"}], "error+"),
    at("Hc.resources.cpu", 1, "error"),
    at("C.tlsOptions", {"enabled": True}, "error+"),
    at("W.replicas", "1", "error+"),
    at("C.suspend", "false", "error+"),
    at("C.autoscalerOptions.upscalingMode", "default", "error+", SCALING),
    at("W.resources", {"limits": {"cpu": "1"}}, "error+", {"Wc.resources": None}),
    (env("A", 5), "error+ Hc.env[0].value"),
    at("W.groupName", "gpu_group", "error+"),
    at("W.groupName", "GPU.v2", ""),
    at("W.replicas", 3, "warning+"),
    at("W.minReplicas", 2, "warning"),
    at("W.maxReplicas", 4, "info+"),
    at("W.maxReplicas", 4, "", SCALING),
    at("W.suspend", True, "warning"),
    at("W.suspend", True, "error+", SCALING),
    at("C.autoscalerOptions", {"idleTimeoutSeconds": 5}, "warning+"),
    ({"Wc.resources": None} | SCALING, "error Wc.resources.limits.cpu"),
    ({"Wc.resources": {"requests": {"cpu": 1}}} | SCALING, ""),
    at("Wp.restartPolicy", "Always", "error+", SCALING | {"C.autoscalerOptions.version": "v2"}),
    (env("RAY_enable_autoscaler_v2"), "error+ Hc.env"),
    (env("RAY_enable_autoscaler_v2") | SCALING | {"C.autoscalerOptions.version": "v2"}, "error+ Hc.env"),
    param("num_cpus", "1", "error+"),
    param("--num-cpus", "1", "error+"),
    param("frobnicate", "1", "error"),
    param("frobnicate", "false", ""),
    param("storage", "/data", "error+"),
    param("num-cpus", "0.5", "error+"),
    param("num-cpus", 2, "error+"),
    at("H.rayStartParams.num-cpus", "$MY_CPUS", "", env("MY_CPUS")),
    param("node-ip-address", "$MY_POD_IP", "warning"),
    param("object-manager-port", "12345", "error"),
    param("num-gpus", "1", "warning"),
    at("Wp.hostNetwork", True, "warning+"),
    at("Wc.securityContext.readOnlyRootFilesystem", True, "warning"),
    (env("PATH", "$PATH:/opt/bin"), "warning Hc.env[0].value"),
    (
        {"Hc.volumeMounts": [{"name": "a", "mountPath": "/home/ray/"}], "Hp.volumes": [{"name": "a"}]},
        "error Hc.volumeMounts[0].mountPath",
    ),
    param("object-store-memory", "1Gi", "error+"),
    param("object-store-memory", "1000", "error+"),
    param("object-store-memory", "9000000000", "error+"),
    param("port", "6379", "error+", "W"),
    param("disable-usage-stats", "1", "error+"),
    param("redis-password", "a&b c", "error+"),
    param("resources", '{"a":1}', "error+"),
    param("resources", '"{\\"a\\": 1}"', ""),
    param("resources", "'{\"GPU\": 1}'", "error"),
    param("system-config", '{"a": 1}', "error+"),
    param("labels", "a=b", "error"),
    param("dashboard-agent-listen-port", "5000", "warning", "W"),
    at("W.rayStartParams.num-cpus", "1", "error", {"W.resources": {"CPU": "1"}}),
    ({"Hc.ports": [{"name": "gcs", "containerPort": 6379}]}, "warning+ Hc.ports"),
    at("Hc.ports", [DASHBOARD], "error", {"H.serviceType": "NodePort"}),
    ({"Hc.ports": [DASHBOARD, {"name": "web", "containerPort": 8080}]}, "error+ Hc.ports[1].containerPort"),
    ({"Hc.ports": [DASHBOARD, {"name": "serve", "containerPort": 8080}]}, "error Hc.ports[1].containerPort"),
    ({"Wc.ports": [{"name": "dashboard-agent-port", "containerPort": 1}]}, "error Wc.ports[0].name"),
    ({"H.headService.spec.ports": [{"name": "dashboard", "port": 8265}]}, "error H.headService.spec.ports[0]"),
    ({"H.template.metadata.labels": {"ray.io/identifier": "x"}}, "error+ H.template.metadata.labels.ray.io/identifier"),
    at("W.template.metadata.labels.team", "a b", "error"),
    ({"Wc.volumeMounts": [{"name": "code", "mountPath": "/code"}]}, "error Wc.volumeMounts[0].name"),
    at("Wc.resources.requests.cpu", "2", "error"),
    at("Wc.resources.limits.memory", "4GB", "error+"),
    at("Wc.resources.limits.memory", "512m", "error+"),
    at("Wc.resources.limits.gpu", 1, "error+"),
    ({"Wc.resources.requests": {"nvidia.com/gpu": 1}}, "error+ Wc.resources.requests.nvidia.com/gpu"),
    ({"Wc.resources.limits": {"kubernetes.io/batch-cpu": 1000}}, "warning Wc.resources.limits"),
    at("Wc.imagePullPolicy", "always", "error+"),
    at("Wc.image", "https://example.com/ray", "error"),
    at("Wc.image", "mirror.example.com/rayproject/ray:2.9.0-gpu", "error+"),
    at("Wc.image", "rayproject/ray-ml:2.52.0-gpu", ""),
    at("Wc.image", "rayproject/ray:latest", "warning"),
    at("Wc.image", "rayproject/ray:2.52.0-py312", "error", {"Hc.image": "rayproject/ray:2.52.0-py310"}),
    at("Wc.image", "team/trainer:1.0.0", "", {"Hc.image": "team/trainer:1.1.0"}),
    at("C.rayVersion", "2.9.0", "warning+"),
    ({"Hp.containers": [{"name": "logs", "image": "fluent/fluent-bit:3"}, *pod_spec()["containers"]]}, "error+ Hc"),
    at("Wc.args", ["sleep", "infinity"], "warning+"),
    at("Wc.command", ["pip install emoji"], ""),
    at("Hc.command", ["ray start --head"], "warning"),
    (env("RAY_REDIS_ADDRESS") | {"metadata.annotations": {"ray.io/ft-enabled": "true"}}, ""),
    (env("REDIS_PASSWORD") | REDIS, "error Hc.env"),
    (REDIS | {"metadata.annotations": {"ray.io/ft-enabled": "true"}}, "error+ metadata.annotations.ray.io/ft-enabled"),
    ({"C.authOptions.mode": "token"}, "error+ C.rayVersion"),
]
JOBS = [
    ({}, ""),
    (EXISTING, ""),
    at("spec.rayClusterConfig", {}, "error"),
    at("spec.runtimeEnv", "eyJwaXAiOiBbImEiXX0=", "error+"),
    at("spec.entrypoint", None, "error"),
    at("spec.entrypoint", None, "", {"spec.submissionMode": "InteractiveMode"}),
    *(at("spec.entrypoint", text, "warning+") for text in ("cd a && python b.py", "a | b", "a\nb c", "python a > b")),
    *(at("spec.entrypoint", text, "warning+") for text in ("python a.py $EPOCHS", 'python a.py "$(date)"')),
    *(at("spec.entrypoint", text, "error+") for text in ("python a.py;", "python a.py # why", "python -c print(1)")),
    *(at("spec.entrypoint", text, "") for text in ("bash -c 'a && echo $B'", 'python -c "a(); b()"', "a \\\n b\n")),
    *(at("spec.entrypoint", text, "warning+") for text in ("python\u00a0a.py", "python a.py \u201cb c\u201d", "a.py")),
    at("spec.entrypoint", 'python a.py "it\u2019s"', ""),
    at("spec.entrypoint", "python -c 'a", "error"),
    at("spec.entrypoint", 'python -c "print(1)"', "warning"),
    at("spec.entrypoint", "a && b", "", {"spec.submissionMode": "HTTPMode"}),
    at("spec.submissionMode", "HttpMode", "error+"),
    at("spec.submitterConfig", {"backoffLimit": 1}, "error+", {"spec.submissionMode": "SidecarMode"}),
    at("spec.backoffLimit", 1, "error+", {"spec.submissionMode": "InteractiveMode"}),
    at("spec.activeDeadlineSeconds", 0, "error+"),
    at("spec.ttlSecondsAfterFinished", 60, "error+"),
    at("spec.suspend", True, "error+", EXISTING),
    (EXISTING | {"spec.clusterSelector": {"name": "shared"}}, "error+ spec.clusterSelector"),
    ({"spec.clusterSelector": {"ray.io/cluster": "a"}}, "warning+ spec.rayClusterSpec"),
    ({"spec.metadata": {"a": "b"}}, "error+ C.rayVersion"),
    at("spec.entrypointNumGpus", 1, "warning"),
    at("spec.entrypointNumGpus", 1, "", EXISTING),
    at("spec.entrypointResources", "a: 1", "error"),
    at("spec.runtimeEnvYAML", "working_dir: http://a/b.zip", "warning", EXISTING),
    at("spec.runtimeEnvYAML", "working_dir: http://a/b.zip", "", {"C.rayVersion": "2.56.0", "Hc.image": "own:latest"}),
    at("H.rayStartParams.num-cpus", "0", "warning", {"C.workerGroupSpecs": None}),
    param("dashboard-host", "127.0.0.1", "error+"),
    param("include-dashboard", "false", "error+"),
    ({"Hc.ports": [DASHBOARD | {"containerPort": 80}]}, "error+ Hc.ports[0].containerPort"),
    at("spec.runtimeEnvYAML", "working_dir: /app", "info", {"Hc.image": "own:1", "Wc.image": "own:1"}),
    at("spec.runtimeEnvYAML", "working_dir: /app", "info", EXISTING),
    at("spec.runtimeEnvYAML", "working_dir: /app", "warning", {"spec.submissionMode": "SidecarMode"}),
    *(
        at("spec.runtimeEnvYAML", text, outcome)
        for text, outcome in (
            ("pip: [emoji==2.0]\nworking_dir: s3://a/b.zip\nenv_vars: {A: '1'}", ""),
            ("pip: [a", "error"),
            ("- a", "error"),
            ("env_vars:\n  RATE: 1e-4\n", "error+"),
            ("env_vars:\n  DEBUG: yes\n", "error+"),
            ("env_vars:\n- A=1\n", "error"),
            ("env_vars:\n  PATH: $PATH:/a\n", "info"),
            ("pip: ['numpy @ file:///croot/numpy_and_numpy_base_1708638617955/work/dist/numpy.whl']", "error+"),
            ("uv: {packages: ['six @ file:///home/conda/feedstock_root/build_artifacts/six_1/work']}", "error+"),
            ("conda: {dependencies: [{pip: ['idna @ file:///C:/b/abs_1/idna']}]}", "error+"),
            ("pip: [numpy=1.26.4=py311h08b1b3b_0]", "error+"),
            ("pip: ['ours @ file:///opt/wheels/ours-1.0-py3-none-any.whl']", ""),
            ("pip: [-r requirements.txt]", "warning"),
            ("pip: [-e .]", "warning"),
            ("uv: [./libs/ours]", "warning"),
            ("conda: {dependencies: [{pip: ['.[train]']}]}", "warning"),
            ("pip: ['-r https://example.com/requirements.txt']", ""),
            ("envVars:\n  A: b\n", "warning+"),
            ("pip: numpy pandas", "error+"),
            ("pip: [numpy=2.1]", "error+"),
            ("pip: [a]\nconda: b", "error"),
            ("pip:\n- ray[data]==2.9.0\n", "warning+"),
            ("pip:\n- ray[data]==2.52.0\n", ""),
            ("config:\n  setup_timeout_seconds: '60'\n", "error+"),
            ("config:\n  setup_timeout_seconds: -1\n", ""),
            ("working_dir: https://github.com/a/b.git", "error"),
            ("working_dir: http://a/b.zip", "error"),
            ("working_dir: /home/ray/code", "warning"),
        )
    ),
]
SERVICES = [
    ({}, ""),
    at("H.headService.metadata.name", "mine", "error+"),
    at(
        "C.gcsFaultToleranceOptions.externalStorageNamespace",
        "a",
        "warning+",
        {"C.gcsFaultToleranceOptions.redisAddress": "a"},
    ),
    at("spec.upgradeStrategy.type", "Rolling", "error"),
    at("spec.serveService.spec.type", "Loadbalancer", "error+"),
    at("spec.rayClusterDeletionDelaySeconds", -1, "error"),
    ({"metadata.annotations": {"ray.io/initializing-timeout": "1h30m"}}, ""),
    (
        {"metadata.annotations": {"ray.io/initializing-timeout": "0s"}},
        "error metadata.annotations.ray.io/initializing-timeout",
    ),
    ({"Hc.ports": [DASHBOARD], "spec.serveService.spec.ports": [{"name": "serve", "port": 8000}]}, ""),
    *(
        at("spec.serveConfigV2", text, outcome)
        for text, outcome in (
            (None, "warning"),
            ("import_path: shop:app", "error"),
            (SERVE.replace("shop:app", "shop"), "error"),
            (SERVE.replace("shop:app", "src/shop.py:app"), "warning+"),
            (SERVE + "- name: other\n  import_path: a:b\n", "error"),
            (SERVE + "- name: other\n  import_path: a:b\n  route_prefix: null\n", ""),
            (SERVE + "  route_prefix: shop/\n", "error+"),
            (SERVE + "  runtime_env: {working_dir: .}\n", "error"),
            (SERVE + "http_options: {port: 9000}\n", "warning"),
            (SERVE + "proxy_location: Disabled\n", "warning+"),
            (DEPLOYMENT + "    max_concurrent_queries: 5\n", "warning+"),
            (DEPLOYMENT + "    route_prefix: /a\n", "warning"),
            (DEPLOYMENT + "    max_replicas: 5\n", "warning"),
            (DEPLOYMENT + "    autoscaling_config: {max_replicas: 2, max_ongoing_requests: 5}\n", "warning+"),
            (DEPLOYMENT + "    autoscaling_config: {maxReplicas: 2}\n", "warning+"),
            (DEPLOYMENT + "    autoscaling_config: {target_num_ongoing_requests_per_replica: 2}\n", "warning+"),
            (DEPLOYMENT + "    autoscaling_config: {min_replicas: 2}\n", "warning+"),
            (DEPLOYMENT + "    num_replicas: auto\n    autoscaling_config: {min_replicas: 2}\n", ""),
            (DEPLOYMENT + "    autoscaling_config: {initial_replicas: 3, max_replicas: 2}\n", "error"),
            (DEPLOYMENT + "    autoscaling_config: {initial_replicas: 2}\n", "warning+"),
            (DEPLOYMENT + "    autoscaling_config: {initial_replicas: 0, max_replicas: 2}\n", "warning+"),
            (DEPLOYMENT + "    num_replicas: auto\n    autoscaling_config: {initial_replicas: 2}\n", ""),
            (DEPLOYMENT + ONE_CPU + "    autoscaling_config: {initial_replicas: 2, max_replicas: 9}\n", ""),
            (DEPLOYMENT + ONE_CPU + "    autoscaling_config: {initial_replicas: 3, max_replicas: 9}\n", "warning"),
            (SERVE + "  deployments:\n  - name: A\n    numReplicas: 1\n", "warning+"),
            (SERVE + "  deployments:\n  - name: A\n    num_cpus: 1\n", "warning+"),
            (SERVE + "  deployments:\n  - name: A\n    num_replicas: 1\n    autoscaling_config: {}\n", "error+"),
            (SERVE + "  deployments:\n  - {name: A, ray_actor_options: {num_gpus: 0.5}}\n", "warning"),
            (SERVE + "  deployments:\n  - {name: A, ray_actor_options: {resources: {licence: 1}}}\n", "warning"),
            (SERVE + "  deployments:\n  - {name: A, num_replicas: 3, ray_actor_options: {num_cpus: 1}}\n", "warning"),
            (SERVE + "  deployments:\n  - {name: A, num_replicas: 4, ray_actor_options: {num_cpus: 0.5}}\n", ""),
        )
    ),
]
# Mistakes from KubeRay's tracker, in their plainest form.
CLUSTERS += [
    at("H.rayStartParams.port", "6380", "warning", SCALING),
    at("W.groupName", "small group", "error+"),
    at("Hc.resources.limits.memory", "1Gi", "warning+"),
    at("Hc.ports", [{"containerPort": 6379}, {"containerPort": 8265}], "warning+"),
    (env("RAY_REDIS_ADDRESS", "redis:6379"), "error+ Hc.env"),
    ({"W.template.metadata.labels": {"koordinator.sh/qosClass": "BE"}}, "warning+ W.template.metadata.labels"),
]
JOBS += [
    at("metadata.name", "a" * 48, "error+"),
    at("H.serviceType", "headService", "error+"),
    at("spec.suspend", True, "error+"),
    ({"spec.submitterPodTemplate.spec": pod_spec()}, "error+ spec.submitterPodTemplate.spec.restartPolicy"),
]
SERVICES += [
    at("Hc.ports", [DASHBOARD, {"name": "gcs", "containerPort": 6379}], "error+"),
    at("spec.serveConfigV2", DEPLOYMENT + "    ray_actor_options: {num_cpus: 2}\n", "warning"),
]
ALL_GATES = dict.fromkeys(
    ["RayClusterMTLS", "RayClusterNetworkPolicy", "RayClusterHistoryServer", "GCSFaultToleranceEmbeddedStorage"], True
)
COLLECTOR = "C.historyServerOptions.collectorOptions"
STEPS = {"gatewayClassName": "a", "intervalSeconds": 1, "stepSizePercent": 50, "maxSurgePercent": 20}
INCREMENTAL = {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": STEPS}
ON_1_7 = [
    ("RayCluster", *at("W.minReplicas", 2, "error")),
    ("RayCluster", *at("W.idleTimeoutSeconds", 5, "error+", SCALING)),
    ("RayCluster", *param("dashboard-agent-listen-port", "5000", "", "W")),
    ("RayCluster", env("RAY_USE_TLS") | {"C.tlsOptions.enabled": True}, "error+ Hc.env[0]"),
    (
        "RayCluster",
        *at(
            "C.gcsFaultToleranceOptions.redisAddress", "a", "error+", {"C.gcsFaultToleranceOptions.backend": "rocksdb"}
        ),
    ),
    ("RayCluster", *at("C.networkPolicy.head.ingressRules", [{}], "error+", {"C.networkPolicy.mode": "DenyAllEgress"})),
    (
        "RayCluster",
        *at(f"{COLLECTOR}.env", [{"name": "STORAGE_BACKEND", "value": "s3"}], "error", {f"{COLLECTOR}.image": "a"}),
    ),
    ("RayJob", *at("spec.backoffLimit", 1, "error+", EXISTING)),
    ("RayJob", {"spec.metadata": {"a": "b"}}, ""),
    ("RayJob", *at("C.upgradeStrategy", {"type": "Recreate"}, "error+")),
    ("RayJob", *at("spec.deletionStrategy", {"onSuccess": {"policy": "DeleteSelf"}}, "error")),
    (
        "RayJob",
        {"spec.deletionStrategy.deletionRules": [rule("DeleteSelf")] * 2},
        "error spec.deletionStrategy.deletionRules[1]",
    ),
    (
        "RayJob",
        {"spec.deletionStrategy.deletionRules": [rule("DeleteSelf", 1), rule("DeleteCluster", 2)]},
        "error spec.deletionStrategy.deletionRules[0].condition.ttlSeconds",
    ),
    (
        "RayService",
        SCALING | {"spec.upgradeStrategy": INCREMENTAL},
        "error spec.upgradeStrategy.clusterUpgradeOptions.stepSizePercent",
    ),
]
ON_1_2 = [
    ("RayJob", *at("metadata.name", "a" * 50, "warning+")),
    ("RayJob", *at("metadata.name", "a.b", "error+")),
    ("RayJob", *at("spec.entrypoint", "cd a && python b.py", "")),
    ("RayJob", *at("spec.ttlSecondsAfterFinished", 60, "warning+")),
    ("RayJob", *at("spec.submissionMode", "SidecarMode", "error")),
    ("RayCluster", *at("H.rayStartParams", None, "warning+")),
    ("RayCluster", REDIS, "error+ C.gcsFaultToleranceOptions"),
    ("RayCluster", env("RAY_REDIS_ADDRESS"), "warning+ Hc.env"),
]
ROWS = [
    *(("1.5.1", "RayCluster", *row) for row in CLUSTERS),
    *(("1.5.1", "RayJob", *row) for row in JOBS),
    *(("1.5.1", "RayService", *row) for row in SERVICES),
    *(("1.7.0", *row) for row in ON_1_7),
    *(("1.2.2", *row) for row in ON_1_2),
]


@pytest.mark.parametrize(("version", "kind", "changes", "outcome"), ROWS, ids=lambda value: str(value)[:60])
def test_a_mistake_gets_one_finding_and_its_patch_mends_it(version, kind, changes, outcome):
    assert_one_finding(kind, changes, outcome, version=version, gates=ALL_GATES if version == "1.7.0" else None)


@pytest.mark.parametrize(
    ("gates", "severities"), [(None, ["warning"]), ({}, ["error"]), ({"RayJobDeletionPolicy": True}, [])]
)
def test_a_closed_gate_is_an_error_only_where_the_operator_can_be_seen(gates, severities):
    job = sound("RayJob", {"spec.deletionStrategy.deletionRules": [rule("DeleteSelf")]})
    assert [item.severity for item in check(job, gates=gates)] == severities


@pytest.mark.parametrize(
    ("version", "spec", "fields"),
    [
        ("1.7.0", {"schedule": "0 3 * * MON", "timeZone": "UTC"}, []),
        ("1.7.0", {"schedule": "@daily"}, []),
        ("1.7.0", {"schedule": "61 * * * *", "timeZone": "Mars/Base"}, ["spec.schedule", "spec.timeZone"]),
        ("1.7.0", {"schedule": "@daily", "jobTemplate": {"entrypoint": "a"}}, ["spec.jobTemplate"]),
        ("1.5.1", {"schedule": "@daily"}, ["kind"]),
    ],
)
def test_a_cron_job_is_checked_with_its_template(version, spec, fields):
    cron = obj("RayCronJob", "demo", spec={"jobTemplate": sound("RayJob")["spec"]} | spec)
    assert [item.field for item in check(cron, version, {"RayCronJob": True})] == fields
