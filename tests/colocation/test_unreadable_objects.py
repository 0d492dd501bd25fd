"""The store writes an empty summary for an object that it cannot read."""

from addons.planning.capacity import capacity_for
from colocation.core import kinds
from colocation.descheduling.queries import migrations_of
from colocation.features.states import states_of
from colocation.profiles.actions import profiles_of
from colocation.profiles.matching import profiles_in
from colocation.quotas.actions import quotas_of
from console.mirror.models import MirroredObject
from tests.colocation.world import node, pod, report
from tests.ray_mgmt.diagnosis.world import thing


def test_lists_survive_empty_summaries(world):
    world.install().put(node(), report(), pod("web"))
    world.put(*(thing(kind.name, "odd") for kind in (kinds.PROFILE, kinds.QUOTA, kinds.MIGRATION, kinds.TOPOLOGY)))
    MirroredObject.objects.exclude(kind="Node").update(summary={}, body={}, status="unknown")
    koordinator = world.site

    listed = [*profiles_of(koordinator), *quotas_of(world.cluster), *migrations_of(koordinator)]
    assert [item.name for item in listed] == ["odd"] * 3
    assert profiles_in(world.cluster, "a") == {"odd": {}}
    assert {item.name: item.state for item in states_of(koordinator)}["overcommit"] == "unavailable"
    assert [item.free["cpu"] for item in capacity_for(koordinator.addon)] == [15.5]
