import pytest

from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.edits import with_cluster, with_sections
from colocation.policy.validation import check
from tests.colocation.world import component

NODES = {"one": {"pool": "a", "zone": "x"}, "two": {"pool": "b"}}
LEND, PROTECT = "colocation-config", "resource-threshold-config"


def protect(**values):
    return {PROTECT: {"clusterStrategy": values}}


def pools(*selectors, **values):
    entries = [{"nodeSelector": selector, "cpuReclaimThresholdPercent": 50} | values for selector in selectors]
    return {LEND: {"nodeConfigs": entries}}


def labelled(**labels):
    return {"matchLabels": labels}


def findings(world, sections):
    before = PolicyConfigMaps.mirrored(world.site).policy
    return check(world.site, with_sections(before, sections), before, NODES)


@pytest.mark.parametrize(
    ("sections", "code", "field"),
    [
        ({LEND: {"cpuReclaimThresholdPercent": -1}}, "invalid", "cpuReclaimThresholdPercent"),
        ({LEND: {"cpuReclaimThresholdPercent": "60"}}, "invalid", "cpuReclaimThresholdPercent"),
        ({LEND: {"cpuReclaimThresholdPercent": True}}, "invalid", "cpuReclaimThresholdPercent"),
        ({LEND: {"cpuReclaimThresholdPercent": 60.5}}, "invalid", "cpuReclaimThresholdPercent"),
        ({LEND: {"enable": "true"}}, "invalid", "enable"),
        ({LEND: {"resourceDiffThreshold": 0}}, "invalid", "resourceDiffThreshold"),
        ({LEND: {"cpuCalculatePolicy": "request"}}, "invalid", "cpuCalculatePolicy"),
        ({LEND: {"cpuCalculatePolicy": ["usage"]}}, "invalid", "cpuCalculatePolicy"),
        ({LEND: {"nodeConfigs": {}}}, "invalid", "nodeConfigs"),
        ({LEND: {"clusterStrategy": {"enable": True}}}, "misplaced", "clusterStrategy"),
        ({LEND: {"metricAggregatePolicy": {"durations": ["5m", "banana"]}}}, "invalid", "durations"),
        ({PROTECT: {"clusterStrategy": []}}, "invalid", "clusterStrategy"),
        ({LEND: {"nodeConfigs": ["a"]}}, "invalid", "nodeConfigs"),
        ({LEND: '{"enable": true'}, "not-an-object", LEND),
        ({LEND: []}, "not-an-object", LEND),
        ({"a key": {}}, "key-invalid", "a key"),
        ({PROTECT: {"enable": True}}, "misplaced", "enable"),
        ({PROTECT: {"clusterStrategy": 1}}, "invalid", "clusterStrategy"),
        (protect(cpuSuppressThresholdPercent=101), "invalid", "cpuSuppressThresholdPercent"),
        (protect(cpuSuppressPolicy="cfsquota"), "invalid", "cpuSuppressPolicy"),
        (protect(memoryEvictLowerPercent=70), "pair", "memoryEvictLowerPercent"),
        (protect(cpuEvictBESatisfactionUpperPercent=80), "pair", "cpuEvictBESatisfactionUpperPercent"),
        ({"resource-qos-config": {"clusterStrategy": {"beClass": "on"}}}, "invalid", "beClass"),
        (
            {"resource-qos-config": {"clusterStrategy": {"beClass": {"resctrlQOS": {"catRangeStartPercent": 30}}}}},
            "pair",
            "catRangeStartPercent",
        ),
        (pools({}), "selector-invalid", "nodeConfigs[0].nodeSelector"),
        (pools(labelled(pool="not valid")), "selector-invalid", "nodeConfigs[0].nodeSelector"),
        (pools(labelled(pool="a"), labelled(zone="x")), "selector-overlap", "nodeConfigs[1].nodeSelector"),
        (pools(labelled(new="a"), labelled(new="a", b="c")), "selector-overlap", "nodeConfigs[1].nodeSelector"),
        (pools(labelled(pool="a"), midCPUThresholdPercent=101), "invalid", "nodeConfigs[0].midCPUThresholdPercent"),
        ({LEND: {"enable": True, "metricReportIntervalSeconds": 900}}, "conflict", "metricReportIntervalSeconds"),
        ({"descheduling-config": {"hotspots": {"lowThresholds": {"cpu": 90}}}}, "conflict", "lowThresholds.cpu"),
        ({"load-aware-config": {"usageThreshold": 1}}, "unknown", "usageThreshold"),
    ],
)
def test_refused(world, sections, code, field):
    (error,) = [item for item in findings(world.install(), sections) if item.severity == "error"]
    assert (error.code, error.field.endswith(field)) == (code, True), error


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({LEND: {"enable": True}}, "nothing takes it back"),
        ({LEND: {"enable": True}} | protect(enable=True, cpuSuppressThresholdPercent=40), "would be throttled"),
        ({LEND: {"enable": True}} | protect(enable=True, memoryEvictThresholdPercent=60), "would be killed"),
        (pools(labelled(pool="a"), enable=True), "cannot lend while lending is off"),
        ({LEND: {"cpuReclaimTresholdPercent": 1}}, "misspelling of cpuReclaimThresholdPercent"),
        ({"system-config": {"clusterStrategy": {"watermarkScaleFactor": 150}}}, "gate SystemConfig is off"),
        (
            {"descheduling-config": {"hotspots": {"enable": True, "highThresholds": {"cpu": 50}}}},
            "placed and then moved again",
        ),
    ],
)
def test_warned_of(world, sections, said):
    (warning,) = findings(world.install(), sections)
    assert (warning.severity, said in warning.message) == ("warning", True), warning


@pytest.mark.parametrize("preset", known_settings.PRESETS.values(), ids=list(known_settings.PRESETS))
def test_no_preset_fights_itself(world, preset):
    before = PolicyConfigMaps.mirrored(world.install().site).policy
    assert check(world.site, with_cluster(before, preset.values), before, NODES) == []


def test_every_default_is_valid():
    assert [
        item.key for item in known_settings.SETTINGS if item.default is not None and not item.accepts(item.default)
    ] == []


def test_a_fault_that_was_there_does_not_block_another_edit(world):
    world.install().set_policy({"cpu-burst-config": "{broken"})
    assert [(item.code, item.severity) for item in findings(world, protect(enable=True))] == [
        ("not-an-object", "warning")
    ]


def test_an_old_release_has_narrower_settings(world):
    world.install().put(component("koord-manager", image="a:v1.5.0"), component("koordlet", image="a:v1.5.0"))
    world.put(component("koord-scheduler", image="a:v1.5.0"), component("koord-descheduler", image="a:v1.5.0"))
    found = findings(world, {LEND: {"cpuReclaimThresholdPercent": 120, "batchCPUThresholdPercent": 10}})
    assert [(item.code, item.severity) for item in found] == [("invalid", "error"), ("ignored", "warning")]
