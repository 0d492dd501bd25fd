"""Generated requests to every route. docs/contributing.md says how to search for longer."""

import re
import traceback
from collections import Counter, defaultdict

import pytest
import requests
import schemathesis
from django.db import connection, transaction
from hypothesis.internal.conjecture import providers
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.console.helpers import JSON
from tests.console.web.fuzzing.cases import ROUNDS, cases_for

# The API server and the database are there, so a 503 may only name one of the things that are not.
OUTAGES = [
    ("/ray/api/", "no head is running now"),
    ("/test-request/", "has no pod that serves now"),
    ("/addons/", "could not be had from 127.0.0.1"),
]


def distinct(cases):
    """Each with its request as it would go over the wire, and the headers that the API reads."""
    found = {}
    for case in cases:
        request = requests.Request(**case.as_transport_kwargs("http://127.0.0.1")).prepare()
        headers = {name: request.headers[name] for name in ("If-Match", "Idempotency-Key") if name in request.headers}
        found.setdefault(repr((request.path_url, request.body, headers)), (case, request, headers))
    return found.values()


def send(client, request, headers):
    """It is rolled back, so that no request depends on another, and a chart source that one saves is never used."""
    kind = request.headers.get("Content-Type", JSON)
    with transaction.atomic():
        reply = client.generic(request.method, request.path_url, request.body or b"", kind, headers=headers)
        transaction.set_rollback(True)
    return reply


def is_expected_outage(reply, case):
    return reply.status_code == 503 and any(
        re.search(route, case.operation.path) and words in reply.text for route, words in OUTAGES
    )


def fault_in(reply, case, request):
    if reply.status_code >= 500 and not is_expected_outage(reply, case):
        return (
            "".join(traceback.format_exception(reply.exc_info[1])[-4:])
            if reply.exc_info
            else f"{case.operation.label}: {reply.text}"
        )
    if reply.streaming or reply.status_code == 301:
        return None
    checks = [content_type_conformance, *([response_schema_conformance] if reply.get("Content-Type") == JSON else [])]
    headers = {name: [value] for name, value in reply.items()}
    try:
        response = schemathesis.Response(reply.status_code, headers, reply.content, request, 0, verify=False)
        case.validate_response(response, checks=checks)
    except FailureGroup as group:
        return "\n".join(failure.message[:600] for failure in group.exceptions)
    return None


@pytest.mark.live
@pytest.mark.slow
@pytest.mark.timeout(1800 * ROUNDS)
@pytest.mark.skipif(
    connection.vendor == "postgresql" and ROUNDS == 1, reason="Too slow to repeat; set RAYDECK_TEST_ROUNDS=2 to run it."
)
def test_no_request_gives_500_or_a_reply_that_the_description_denies(bearer, existing, contacted, monkeypatch):
    # Hypothesis also draws constants from whichever modules are loaded, which depends on the tests that ran before.
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    client = bearer("admin")
    client.raise_request_exception = False
    schema = schemathesis.openapi.from_dict(client.get("/api/v1/schema/?format=json").json())
    faults, statuses = {}, defaultdict(Counter)

    for operation in (result.ok() for result in schema.get_all_operations()):
        for case, request, headers in distinct(cases_for(operation, existing)):
            reply = send(client, request, headers)
            statuses[operation.label][reply.status_code] += 1
            if fault := fault_in(reply, case, request):
                faults.setdefault(fault, f"{request.method} {request.path_url} {request.body!r:.500}")

    assert not faults, "\n\n".join(f"{request}\n{fault}" for fault, request in faults.items())
    assert contacted == {"127.0.0.1"}
    never_succeeded = [label for label, seen in statuses.items() if min(seen) >= 300]
    assert len(never_succeeded) < len(statuses) / 3, "Too few requests get past the first check."
