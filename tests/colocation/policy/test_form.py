import pytest

from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.edits import pools_of
from colocation.policy.form import PoolForm
from console.core.problems import Refused


@pytest.fixture
def edit_pool_a(world, rf):
    pools = [{"nodeSelector": {"matchLabels": {"pool": name}}, "enable": False} for name in "ab"]
    world.install().set_policy({"colocation-config": {"nodeConfigs": pools}})
    stored = PolicyConfigMaps.mirrored(world.site)

    def edit(selector):
        request = rf.post("/", {"selector": selector, known_settings.LENDING.name: "false"})
        return PoolForm(request, stored, "pool=a").edit(stored.policy)

    return edit


@pytest.mark.parametrize("selector", ["pool=a", "pool=c"])
def test_a_pool_keeps_its_selector_or_takes_a_free_one(edit_pool_a, selector):
    assert {pool.selector_text for pool in pools_of(edit_pool_a(selector))} == {selector, "pool=b"}


@pytest.mark.parametrize(
    ("selector", "said"), [("", "at least one label"), ("pool=b", "Another pool"), ("pool in a", "not a valid part")]
)
def test_a_pools_selector_is_refused_with_the_reason(edit_pool_a, selector, said):
    with pytest.raises(Refused, match=said):
        edit_pool_a(selector)
