from colocation.core import objects
from colocation.core.proposals import Preview, Proposal
from colocation.profiles import actions
from tests.colocation.world import pod
from tests.console.helpers import SYSTEM
from tests.ray_mgmt.diagnosis.world import thing


def test_a_preview_names_the_matching_pods_and_warns_of_heads(world, monkeypatch):
    def on_a_new_object(access, cluster, target, edit, **_options):
        return Proposal(Preview(edit({}), []), start=None)

    monkeypatch.setattr(objects, "propose", on_a_new_object)
    world.install().put(
        thing("Namespace", "team-a", namespace=""),
        pod("head", metadata={"labels": {"app": "etl", "ray.io/node-type": "head"}}),
        pod("loader", metadata={"labels": {"app": "etl"}}),
        pod("web", metadata={"labels": {"app": "web"}}),
    )
    values = actions.ProfileSchema.checked({"pod_selector": "app=etl", "qos": "BE", "priority": "koord-batch"})

    preview = actions.propose(SYSTEM, world.site, "etl", values.validated_data).preview

    assert (preview.matched, preview.pods) == (2, ["team-a/head", "team-a/loader"])
    assert [(item.code, item.evidence) for item in preview.findings] == [
        ("not-lending", ""),
        ("matches-heads", "team-a/head"),
    ]
    assert preview.findings[1].message.startswith("It matches Ray heads. A head that")
