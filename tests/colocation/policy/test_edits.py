import yaml

from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.edits import Pool, pools_of, with_cluster, with_pool, with_sections
from colocation.policy.plugin_configs import PLUGIN_CONFIGS
from console.kube.selectors import Selector
from tests.colocation.world import DESCHEDULER_CONFIG, SCHEDULER_CONFIG

BATCH = {"name": "batch", "nodeSelector": {"matchLabels": {"pool": "batch"}}}
POLICY = {
    "colocation-config": {"enable": True, "future": {"a": 1}, "nodeConfigs": [BATCH | {"enable": False, "odd": 2}]},
    "resource-qos-config": {"clusterStrategy": {"beClass": {"blkioQOS": {"enable": True}, "cpuQOS": {"enable": True}}}},
    "host-application-config": {"applications": [{"name": "nginx"}]},
}
SCHEDULER, DESCHEDULER = PLUGIN_CONFIGS


def test_a_given_section_replaces_only_what_is_modelled():
    given = {"colocation-config": {"nodeConfigs": [BATCH]}, "resource-qos-config": {}}
    assert with_sections(POLICY, given) == {
        "colocation-config": {"future": {"a": 1}, "nodeConfigs": [BATCH | {"odd": 2}]},
        "resource-qos-config": {"clusterStrategy": {"beClass": {"blkioQOS": {"enable": True}}}},
        "host-application-config": POLICY["host-application-config"],
    }


def test_null_removes_a_section_or_an_unmodelled_field():
    given = {"colocation-config": {"future": None}, "resource-qos-config": None, "host-application-config": None}
    assert with_sections(POLICY, given) == {"colocation-config": {}}


def test_a_forms_values_touch_nothing_else():
    edited = with_cluster(
        POLICY,
        {known_settings.LENDING.name: None, known_settings.BURSTING.name: "auto", known_settings.EVICT_AT.name: None},
    )
    assert edited.pop("cpu-burst-config") == {"clusterStrategy": {"policy": "auto"}}
    assert "enable" not in edited["colocation-config"]
    assert with_cluster(edited, {known_settings.LENDING.name: True}) == POLICY


def test_a_pool_spans_sections_and_keeps_what_it_does_not_know():
    old, new = Selector.parse("pool=batch"), Selector.parse("pool in (a, b)")
    edited = with_pool(
        POLICY, old, Pool(new, "both", {known_settings.LENDING.name: None, known_settings.SUPPRESS_AT.name: 80})
    )
    entry = {
        "name": "both",
        "nodeSelector": {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["a", "b"]}]},
    }
    assert edited["colocation-config"]["nodeConfigs"] == [entry | {"odd": 2}]
    assert edited["resource-threshold-config"] == {"nodeStrategies": [entry | {"cpuSuppressThresholdPercent": 80}]}
    assert [(pool.name, pool.differences) for pool in pools_of(edited)] == [
        ("both", [(known_settings.SUPPRESS_AT, 80)])
    ]
    assert pools_of(with_pool(edited, new, None)) == []


def test_a_section_that_stays_keeps_its_text(world):
    world.install().set_policy({"colocation-config": '{ "enable":   true }', "note": "not JSON"})
    stored = PolicyConfigMaps.mirrored(world.site)
    assert dict(stored.rewritten(stored.policy)) == {}
    (data,) = dict(stored.rewritten(stored.policy | {"cpu-burst-config": {}})).values()
    assert data == {"colocation-config": '{ "enable":   true }', "note": "not JSON", "cpu-burst-config": "{}"}


def test_the_schedulers_other_plugins_and_arguments_stay():
    data = {SCHEDULER.config_map: SCHEDULER_CONFIG}
    assert SCHEDULER.read(data) == {"enable": True, "usageThresholds": {"cpu": 65, "memory": 95}}

    written = SCHEDULER.write(data, {"enable": False, "usageThresholds": {"cpu": 40}})

    (profile,) = yaml.safe_load(written[SCHEDULER.config_map])["profiles"]
    assert profile["plugins"] == {"filter": {"enabled": [{"name": "DeviceShare"}]}}
    assert profile["pluginConfig"][0]["args"] == {
        "filterExpiredNodeMetrics": False,
        "usageThresholds": {"cpu": 40, "memory": 95},
    }


def test_a_strategy_goes_to_its_own_extension_point_with_the_arguments_it_needs():
    values = {"hotspots": {"enable": True}, "strategies": {"RemovePodsViolatingNodeAffinity": True}}
    written = DESCHEDULER.write({DESCHEDULER.config_map: DESCHEDULER_CONFIG}, values)

    (profile,) = yaml.safe_load(written[DESCHEDULER.config_map])["profiles"]
    enabled = {point: [item["name"] for item in held["enabled"]] for point, held in profile["plugins"].items()}
    assert enabled == {
        "evict": ["MigrationController"],
        "balance": ["LowNodeLoad"],
        "deschedule": ["RemovePodsViolatingNodeAffinity"],
    }
    assert profile["pluginConfig"][0]["args"]["nodeAffinityType"] == ["requiredDuringSchedulingIgnoredDuringExecution"]
    hotspots = {"enable": True, "highThresholds": {"cpu": 75, "memory": 80}, "lowThresholds": {"cpu": 45, "memory": 55}}
    assert DESCHEDULER.read(DESCHEDULER.write(written, values))["hotspots"] == hotspots


def test_a_config_that_cannot_be_read_is_left_alone():
    data = {SCHEDULER.config_map: "profiles: [unclosed"}
    assert (SCHEDULER.read(data), SCHEDULER.write(data, {"enable": False})) == (None, data)
