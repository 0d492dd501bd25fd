import pytest
import yaml

from addons.catalog import CATALOG
from addons.leftovers.classify import Definition, Facts, classify
from addons.leftovers.copies import Contents, portable
from addons.leftovers.items import choose
from addons.leftovers.vendors import ACK
from console.core.problems import Refused
from console.operations.run import StepFailed
from tests.addons.leftovers import shapes

SLOS, METRICS = "nodeslos.slo.koordinator.sh", "nodemetrics.slo.koordinator.sh"
QUOTAS, JOBS = "elasticquotas.scheduling.sigs.k8s.io", "rayjobs.ray.io"
ALIYUN, DELETING = "v1.30.1-aliyun.1", {"deletionTimestamp": "2024-01-01T00:00:00Z"}
OTHER = frozenset({("default", "other")})


def thing(name="a", namespace="", **more):
    return {"kind": "Deployment", "metadata": shapes.meta(name, namespace, uid=name, **more)}


def defined(name, *objects, unreadable="", **more):
    return {"definitions": [Definition(shapes.crd(name, uid=name, **more), objects, unreadable)]}


def hooked(name, *services, **more):
    return {
        "webhooks": [shapes.webhook(name, *services, uid=name, **more)],
        "services": {"default/up": True, "default/gone": False},
    }


def job(*finalizers, **more):
    return defined(JOBS, thing("a", "team", finalizers=list(finalizers), **more), scope="Namespaced")


def report(addon, facts):
    return classify(CATALOG[addon], Facts(vendors=[ACK], **facts))


HOOK = "webhook/mutatingwebhookconfigurations/koordinator-x"
NUMA = {"config_maps": [thing("n1-numa-info", "kube-system"), thing("coredns", "kube-system")]}
CASES = {
    "own group": ("koordinator", defined(SLOS), [f"crd/{SLOS}"], []),
    "another add-on's": ("kuberay", defined(SLOS), [], []),
    "a group that only ends alike": ("kuberay", defined("things.xray.io"), [], []),
    "the vendor's group": ("koordinator", defined("things.autoscaling.alibabacloud.com"), [], []),
    "CRD of a release": ("koordinator", defined(SLOS, release="other") | {"releases": OTHER}, [], [f"crd/{SLOS}"]),
    "CRD of a release that is gone": ("koordinator", defined(SLOS, release="other"), [f"crd/{SLOS}"], []),
    "object of a release": ("kuberay", job(release="other") | {"releases": OTHER}, [], [f"crd/{JOBS}"]),
    "uncounted": ("koordinator", defined(SLOS, unreadable="no"), [], [f"crd/{SLOS}"]),
    "shared, unmarked": ("koordinator", defined(QUOTAS), [], [f"crd/{QUOTAS}"]),
    "shared, another's": ("koordinator", defined(QUOTAS, release="other"), [], [f"crd/{QUOTAS}"]),
    "shared, ours": ("koordinator", defined(QUOTAS, release="koordinator"), [f"crd/{QUOTAS}"], []),
    "shared, by chart": (
        "koordinator",
        defined(QUOTAS, release="k", labels={"helm.sh/chart": "koordinator-1.5.0"}),
        [f"crd/{QUOTAS}"],
        [],
    ),
    **{
        f"ACK's {name}": (
            "koordinator",
            defined(name, release="koordinator") | {"version": ALIYUN},
            [],
            [f"crd/{name}"],
        )
        for name in sorted(ACK.crds)
    },
    "ACK's metrics": (
        "koordinator",
        defined(METRICS, thing()) | {"version": ALIYUN},
        [f"objects/{METRICS}"],
        [f"crd/{METRICS}"],
    ),
    "metrics elsewhere": ("koordinator", defined(METRICS, thing()), [f"crd/{METRICS}"], []),
    "stuck": ("kuberay", job("ray.io/f", **DELETING), [f"stuck/{JOBS}/team/a", f"crd/{JOBS}"], []),
    "not being deleted": ("kuberay", job("ray.io/f"), [f"crd/{JOBS}"], []),
    "stuck on another's": ("kuberay", job("example.com/f", **DELETING), [f"crd/{JOBS}"], []),
    "dead webhook": ("koordinator", hooked("koordinator-x", "gone"), [HOOK], []),
    "half-dead webhook": ("koordinator", hooked("koordinator-x", "gone", "up"), [], [HOOK]),
    "webhook by URL": ("koordinator", hooked("koordinator-x", None), [], [HOOK]),
    "another's webhook": ("koordinator", hooked("istio", "gone"), [], []),
    "ConfigMap": ("koordinator", NUMA, ["configmap/kube-system/n1-numa-info"], []),
    "no suffix declared": ("kuberay", NUMA, [], []),
    "ConfigMap in use": (
        "koordinator",
        NUMA | {"workloads": [thing("resource-controller", "kube-system")]},
        [],
        ["configmap/kube-system/n1-numa-info"],
    ),
    "node": (
        "koordinator",
        {"nodes": [thing("n1", annotations={"node.koordinator.sh/x": ""}), thing("n2")]},
        ["node/n1"],
        [],
    ),
}


@pytest.mark.parametrize(("addon", "facts", "offered", "withheld"), CASES.values(), ids=CASES)
def test_what_is_offered(addon, facts, offered, withheld):
    found = report(addon, facts)
    assert ([item.id for item in found.offered], [item.id for item in found.withheld]) == (offered, withheld)


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"workloads": [thing("koord-manager", "any")]}, "any/koord-manager"),
        ({"workloads": [thing("ack-slo-manager", "kube-system")]}, "ack-slo-manager"),
        ({"releases": {("default", "koordinator")}}, "default/koordinator"),
        ({"releases": {("kube-system", "ack-koordinator")}}, "ack-koordinator"),
    ],
)
def test_nothing_is_offered_while_anyone_has_it_installed(facts, reason):
    found = report("koordinator", defined(SLOS) | NUMA | facts)
    assert not found.offered
    assert reason in found.installed


OFFERED = report("koordinator", defined(SLOS, thing()) | NUMA).offered


@pytest.mark.parametrize(
    ("ids", "confirmed", "names"),
    [(None, [], ["n1-numa-info"]), (None, [SLOS], [SLOS, "n1-numa-info"]), ([f"crd/{SLOS}"], [SLOS], [SLOS])],
)
def test_choosing(ids, confirmed, names):
    assert [item.name for item in choose(OFFERED, ids, confirmed)] == names


@pytest.mark.parametrize(
    ("offered", "ids", "confirmed", "code"),
    [
        (OFFERED, [f"crd/{SLOS}"], [], "crd-has-objects"),
        (OFFERED[:1], None, [], "crd-has-objects"),
        (OFFERED, [""], [], "not-offered"),
        (OFFERED, None, ["nodeslos"], "unknown-crd"),
    ],
)
def test_choices_that_are_refused(offered, ids, confirmed, code):
    with pytest.raises(Refused) as refusal:
        choose(offered, ids, confirmed)
    assert [finding.code for finding in refusal.value.findings] == [code]


def test_a_copy_holds_each_object_once_and_has_a_limit():
    contents = Contents(limit=10)
    contents.add("objects", "a", "123456")
    contents.add("objects", "a", "123456")
    with pytest.raises(StepFailed, match="nothing was deleted"):
        contents.add("objects", "b", "123456")
    assert contents.parts["objects"] == ["123456"]


def test_a_copy_drops_what_ties_an_object_to_its_first_life():
    spec = {"count": 3, "ratio": 0.5, "text": "1e3"}
    text = portable(thing(resourceVersion="7", ownerReferences=[{}], finalizers=["f"], **DELETING) | {"spec": spec})
    assert yaml.safe_load(text) == {"kind": "Deployment", "metadata": {"name": "a"}, "spec": spec}
