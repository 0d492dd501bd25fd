import pytest
from django.core.exceptions import ValidationError

from console.accounts import reserved_namespaces
from console.accounts.models import AuditRecord, Grant, Team, User
from console.accounts.roles import Role
from tests.console.helpers import JSON, access_of, start, stored_cluster

CAST = ["admin", "operator", "cluster-viewer", "developer", "viewer", "outsider"]


@pytest.mark.parametrize(
    ("request_line", "statuses"),
    [
        ("GET /clusters/", "200 200 200 200 200 200"),
        ("GET /clusters/test/", "200 200 200 200 200 404"),
        ("GET /clusters/test/operations/", "200 200 200 200 200 404"),
        ("GET /add-cluster/", "200 403 403 403 403 403"),
        ("POST /add-cluster/", "400 403 403 403 403 403"),
        ("GET /clusters/test/settings/", "200 403 403 403 403 404"),
        ("POST /clusters/test/settings/", "302 403 403 403 403 404"),
        ("POST /clusters/test/check/", "503 503 403 403 403 404"),
        ("POST /clusters/test/remove/", "302 403 403 403 403 404"),
        ("GET /operations/{ours}/", "200 200 200 200 200 404"),
        ("GET /operations/{theirs}/", "200 200 200 404 404 404"),
        ("POST /operations/{ours}/cancel/", "409 409 403 302 403 404"),
        ("POST /operations/{ours}/retry/", "409 409 403 409 403 404"),
        ("GET /account/tokens/", "200 200 200 200 200 200"),
        ("GET /admin/", "200 302 302 302 302 302"),
        ("GET /admin/accounts/grant/add/", "200 302 302 302 302 302"),
        ("GET /api/v1/clusters/test/", "200 200 200 200 200 404"),
        ("POST /api/v1/clusters/", "400 403 403 403 403 403"),
        ("PATCH /api/v1/clusters/test/", "200 403 403 403 403 404"),
        ("DELETE /api/v1/clusters/test/", "204 403 403 403 403 404"),
        ("POST /api/v1/clusters/test/check/", "503 503 403 403 403 404"),
        ("GET /api/v1/clusters/test/nodes/", "200 200 200 403 403 404"),
        ("GET /api/v1/clusters/test/namespaces/", "200 200 200 200 200 404"),
        ("GET /api/v1/local-contexts/", "200 403 403 403 403 403"),
        ("GET /api/v1/audit/", "200 403 403 403 403 403"),
        ("GET /api/v1/operations/{ours}/", "200 200 200 200 200 404"),
        ("GET /api/v1/operations/{theirs}/log/", "200 200 200 404 404 404"),
        ("GET /api/v1/operations/{cluster_wide}/", "200 200 200 404 404 404"),
        ("POST /api/v1/operations/{ours}/cancel/", "409 409 403 202 403 404"),
        ("POST /api/v1/operations/{cluster_wide}/cancel/", "409 202 403 404 404 404"),
        ("POST /api/v1/operations/{privileged}/cancel/", "409 202 403 403 403 404"),
        ("POST /api/v1/operations/{privileged}/retry/", "409 409 403 403 403 404"),
    ],
)
def test_what_each_role_may_do_and_that_refusals_are_audited(cluster, signed_in, bearer, request_line, statuses):
    method, path = request_line.format(
        ours=start(cluster).pk,
        theirs=start(cluster, namespace="team-b").pk,
        cluster_wide=start(cluster, namespace="", role=Role.OPERATOR).pk,
        privileged=start(cluster, role=Role.OPERATOR).pk,
    ).split()
    client_of = bearer if path.startswith("/api/") else signed_in

    # The weakest goes first, so whoever is first allowed makes the change, and later ones find it made.
    got = {name: client_of(name).generic(method, path, "{}", JSON).status_code for name in reversed(CAST)}

    assert got == dict(zip(CAST, map(int, statuses.split()), strict=True))
    refused = [name for name in CAST if got[name] == 403 or (got[name] == 404 and "/clusters/test/" in path)]
    refusals = AuditRecord.objects.filter(refused=True).values_list("actor", "target")
    assert set(refusals) == {(name, f"{method} {path}") for name in refused}


@pytest.mark.parametrize(
    ("name", "clusters", "namespaces"),
    [
        ("admin", ["other", "test"], ["", "team-a", "team-a", "team-b"]),
        ("cluster-viewer", ["test"], ["", "team-a", "team-b"]),
        ("viewer", ["test"], ["team-a"]),
        ("outsider", [], []),
    ],
)
def test_lists_hold_only_what_the_caller_may_see(cluster, bearer, name, clusters, namespaces):
    start(stored_cluster("other"))
    for namespace in ("", "team-a", "team-b"):
        start(cluster, namespace=namespace)

    assert [item["name"] for item in bearer(name).get("/api/v1/clusters/").json()["results"]] == clusters
    operations = bearer(name).get("/api/v1/operations/").json()["results"]
    assert sorted(item["namespace"] for item in operations) == namespaces


def test_a_teams_grant_holds_for_as_long_as_the_membership(cluster, cast):
    team = Team.objects.create(name="ml")
    Grant.objects.create(team=team, cluster=cluster, role="developer", namespace="team-b")
    team.members.add(User.objects.get(username="outsider"))

    assert access_of("outsider").can(Role.DEVELOPER, cluster, "team-b")
    assert not access_of("outsider").can(Role.VIEWER, cluster, "team-a")
    assert not access_of("outsider").can(Role.VIEWER, stored_cluster("other"), "team-b")
    assert not access_of("developer").can(Role.VIEWER, cluster, "team-b")
    team.members.clear()
    assert not access_of("outsider").clusters()


@pytest.mark.parametrize(
    ("role", "namespace", "complaint"),
    [
        ("developer", "kube-system", "system namespace"),
        ("developer", "kube-public", "system namespace"),
        ("developer", "koordinator-system", "system namespace"),
        ("developer", "", "A developer is granted a namespace"),
        ("developer", "Team A", "lower-case"),
        ("operator", "team-a", "an operator a whole cluster"),
        ("administrator", "", "not a valid choice"),
    ],
)
def test_grants_that_are_refused(cluster, cast, role, namespace, complaint):
    grant = Grant(user=User.objects.get(username="outsider"), cluster=cluster, role=role, namespace=namespace)
    with pytest.raises(ValidationError, match=complaint):
        grant.full_clean()


def test_a_developer_only_looks_at_a_namespace_that_became_reserved(cluster, cast, monkeypatch):
    monkeypatch.setattr(reserved_namespaces, "_reasons", [lambda cluster, namespace: "An add-on lives there."])

    assert not access_of("developer").can(Role.DEVELOPER, cluster, "team-a")
    assert access_of("developer").can(Role.VIEWER, cluster, "team-a")
    assert access_of("operator").can(Role.DEVELOPER, cluster, "team-a")


def test_an_audit_record_holds_no_nul_which_postgresql_would_refuse(cluster, cast):
    access_of("viewer").audit("test", "a\0b", namespace="c\0", after={"key\0": ["\0"]})

    record = AuditRecord.objects.get(action="test")
    assert (record.target, record.namespace, record.after) == ("a\ufffdb", "c\ufffd", {"key\ufffd": ["\ufffd"]})
