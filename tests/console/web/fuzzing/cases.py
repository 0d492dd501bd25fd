"""The requests for one route: schemathesis' own, and each of their values alone in a request that is otherwise good."""

import os
import re
from collections import Counter

from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode

from console.core.documents import write_documents
from tests.ray_mgmt.samples import ray_job

ROUNDS = int(os.environ.get("RAYDECK_TEST_ROUNDS", "1"))
EXAMPLES = 3 * ROUNDS

JOB = write_documents(ray_job())
_NEW = {"name": "new", "namespace": "team-a"}
# By the end of a route. A generated body nearly always has some fault, and would never get as far as the action.
GOOD_BODIES = {
    "/rayclusters/": _NEW,
    "/rayjobs/": _NEW | {"script": "print(1)"},
    "/rayservices/": _NEW | {"template": "greeter"},
    "/schedules/": _NEW | {"cron": "@daily", "manifests": JOB},
    "/templates/{name}/": {"manifests": JOB},
    "/groups/{group}/": {"replicas": 2},
    "/reclaimed/": {"reclaimed": False},
    "/idle-suspension/": {"minutes": 5},
    "/ray-metrics/": {"enabled": True},
    "/rollback/": {"revision": 1},
    "/colocation/migrations/": {"namespace": "team-a", "pod": "demo"},
    "/resize/": {"namespace": "team-a", "kind": "Deployment", "name": "demo", "cpu_request": "1"},
    "/quotas/{namespace}/{name}/": {"max_cpu": "4"},
    "/profiles/{name}/": {"namespace_selector": "team=a", "qos": "BE", "priority": "koord-batch"},
    "/users/": {"username": "new"},
    "/grants/": {"user": "outsider", "role": "viewer", "cluster": "test"},
    "/waiver/": {"reason": "It profiles the kernel."},
    **{end: {"name": "new", "values": {"a": "b"}} for end in ("/secrets/", "/configmaps/")},
    **{end: {"name": "new"} for end in ("/groups/", "/namespaces/", "/persistentvolumeclaims/", "/tokens/", "/teams/")},
}


def cases_for(operation, existing):
    found = {
        name: value
        for before, name in re.findall(r"([\w-]+/)?{(\w+)}", operation.path)
        if (value := existing.get(before, existing.get(name)))
    }
    generated, tried = _generated(operation), Counter()
    good = next((body for end, body in GOOD_BODIES.items() if operation.path.endswith(end)), {})
    takes_fields = any(isinstance(case.body, dict) and case.media_type == "application/json" for case in generated)
    usual = {"body": good, "media_type": "application/json"} if takes_fields else {}

    def aimed(case, **parts):
        return operation.Case(path_parameters=case.path_parameters | found, **parts)

    yield aimed(generated[0], **usual)
    # The last keeps the names that were made up for it, below the cluster.
    generated[-1].path_parameters.update({name: found[name] for name in found.keys() & {"cluster"}})
    yield generated[-1]
    for case in generated:
        yield aimed(case, query=case.query, headers=case.headers, body=case.body, media_type=case.media_type)
        alone = [(name, usual | {"query": part}) for name, part in _one_by_one(case.query)]
        if takes_fields:
            alone += [(name, usual | {"body": good | part}) for name, part in _one_by_one(case.body)]
        for name, parts in alone:
            tried[name] += 1
            if tried[name] <= EXAMPLES // 2:
                yield aimed(case, **parts)


def _generated(operation):
    cases = []
    for mode in GenerationMode:

        @seed(0)
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode))
        def collect(case):
            cases.append(case)

        collect()
    return cases


def _one_by_one(values):
    for name, value in values.items() if isinstance(values, dict) else ():
        if isinstance(value, dict) and value:
            yield from ((f"{name}.{inner}", {name: part}) for inner, part in _one_by_one(value))
        else:
            yield name, {name: value}
