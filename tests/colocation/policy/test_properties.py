"""What holds for any edit of any policy."""

import copy

from colocation.policy import known_settings
from colocation.policy.edits import Pool, cluster_values, pools_of, with_cluster, with_pool, with_sections
from colocation.policy.sections import PER_NODE
from console.kube.objects import dig
from console.kube.selectors import Selector
from tests.colocation.policy.test_edits import POLICY
from tests.support.chance import seeds

SETTINGS = [item for item in known_settings.SETTINGS if item.section in PER_NODE]
UNMODELLED = [
    ("colocation-config", "future"),
    ("colocation-config", "nodeConfigs", 0, "odd"),
    ("resource-qos-config", "clusterStrategy", "beClass", "blkioQOS"),
    ("host-application-config",),
]


def values(chance):
    def value(setting):
        whole = [setting.least, setting.most or 1000]
        return chance.choice(
            [None, *{"switch": [True, False], "choice": setting.choices, "fraction": [0.5]}.get(setting.type, whole)]
        )

    return {setting.name: value(setting) for setting in chance.some(SETTINGS)}


def is_set(given):
    return {name: value for name, value in given.items() if value is not None}


def assert_unmodelled_is_kept(policy):
    assert [dig(policy, *path) for path in UNMODELLED] == [dig(POLICY, *path) for path in UNMODELLED]


def test_an_edit_sets_what_it_names_and_nothing_else():
    for chance in seeds(40):
        before, edit = with_cluster(POLICY, values(chance)), values(chance)
        untouched = copy.deepcopy(before)

        after = with_cluster(before, edit)

        assert cluster_values(after) == cluster_values(before) | edit, chance
        assert (before, pools_of(after)) == (untouched, pools_of(before)), chance
        assert with_cluster(after, edit) == after, chance
        assert_unmodelled_is_kept(after)


def test_a_pool_reads_back_and_leaves_no_trace():
    selector = Selector.parse("pool=new")
    for chance in seeds(40):
        before, given = with_cluster(POLICY, values(chance)), values(chance) | {known_settings.SUPPRESS_AT.name: 70}

        after = with_pool(before, None, Pool(selector, "new", given))

        assert [is_set(pool.values) for pool in pools_of(after) if pool.selector == selector] == [is_set(given)], chance
        removed = with_pool(after, selector, None)
        assert cluster_values(after) == cluster_values(removed) == cluster_values(before), chance
        assert pools_of(removed) == pools_of(before), chance
        assert_unmodelled_is_kept(removed)


def test_putting_sections_replaces_the_settings_and_can_be_repeated():
    for chance in seeds(40):
        before, given = with_cluster(POLICY, values(chance)), with_cluster(POLICY, values(chance))

        after = with_sections(before, given)

        named = [item.name for item in known_settings.SETTINGS if item.section.key in given]
        assert cluster_values(after) == cluster_values(before) | {name: cluster_values(given)[name] for name in named}
        assert with_sections(after, after) == after, chance
        assert_unmodelled_is_kept(after)
