"""`gettext` returns a subclass of str. It must pass for plain text everywhere, and keep its code until it is stored."""

import copy
import pickle
from decimal import Decimal

import msgpack
import pytest
import yaml
from django.db import connection
from django.utils import translation
from rest_framework.exceptions import ValidationError

from console.clusters.models import Cluster
from console.core import messages
from console.core.documents import write_documents
from console.core.findings import Finding
from console.core.messages import gettext
from console.core.problems import Refused, explain
from console.kube.errors import ApiError
from console.operations.leases import Lease
from console.operations.models import Operation
from console.operations.run import Run
from console.sealed import Sealed
from tests.console.upkeep.commands import run

pytestmark = pytest.mark.django_db


def answered(cause):
    return gettext("The cluster answered: %(cause)s.") % {"cause": cause}


def stored(message, language="en"):
    Cluster.objects.update(problem=message)
    with translation.override(language):
        return Cluster.objects.get().problem


def test_the_api_does_not_take_a_message_for_an_error_code():
    error = ValidationError({"page": gettext("Write a whole number, from 1 up.")}, "invalid")
    assert error.get_codes() == {"page": "invalid"}


@pytest.mark.parametrize(
    "write", [yaml.safe_dump, write_documents, lambda data: yaml.dump(data, Dumper=yaml.CSafeDumper)]
)
def test_a_message_is_written_to_yaml_as_text(write):
    assert write({"note": gettext("Run Helm")}) == "note: Run Helm\n"


def test_the_api_is_described_in_yaml(admin_client):
    assert "/api/v1/operations/" in yaml.load(admin_client.get("/api/v1/schema/").content, yaml.CSafeLoader)["paths"]


def test_a_message_goes_over_the_channel_layer_as_text():
    assert msgpack.unpackb(msgpack.packb([gettext("Run Helm")])) == ["Run Helm"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda message: pickle.loads(pickle.dumps(message))])
def test_a_copy_keeps_its_code_though_an_argument_cannot_be_copied(cluster, duplicate):
    message = answered(ApiError(500, {"message": "no"}))
    assert stored(duplicate(message), "zh-hans") == "集群返回：no。"


def test_an_argument_is_stored_as_it_was_shown(cluster):
    names = ["a"]
    message = answered(names)
    names.append("b")
    assert stored(message) == "The cluster answered: ['a']."


@pytest.mark.parametrize(
    ("code", "value", "text"),
    [
        ("%(x)r", "a b", "'a b'"),
        ("%(x)d", 2**60 + 1, "1152921504606846977"),
        ("%(x)s of %(x)d", 3, "3 of 3"),
        ("%(x).1f", Decimal("0.26"), "0.3"),
        ("%(x)s", Decimal("1.50"), "1.50"),
        ("%(x)s", None, "None"),
    ],
)
def test_each_kind_of_placeholder_survives_storing(cluster, code, value, text):
    assert stored(gettext(code) % {"x": value}) == text


def test_an_empty_message_is_stored_as_empty(cluster):
    Cluster.objects.update(problem=gettext(""))
    assert Cluster.objects.filter(problem="").count() == 1


def test_a_refusal_and_a_cluster_error_keep_their_codes(cluster):
    assert stored(str(Refused([Finding(code="no", message=gettext("Run Helm"))])), "zh-hans") == "运行 Helm"
    assert stored(explain(ApiError(502, {"message": gettext("Run Helm")})), "zh-hans") == "集群返回：运行 Helm。"


@pytest.mark.parametrize(
    ("language", "typed", "found"),
    [
        ("en", "ANSWERED: team-a", True),
        ("zh-hans", "返回：team-a", True),
        ("en", "cause", False),
        ("en", "code", False),
    ],
)
def test_a_search_looks_at_the_text_as_it_was_written(cluster, language, typed, found):
    with translation.override(language):
        Cluster.objects.update(problem=answered("team-a"))
    assert Cluster.objects.filter(problem__icontains=typed).exists() == found


def test_a_search_finds_a_row_of_an_earlier_release(cluster):
    with connection.cursor() as cursor:
        cursor.execute("UPDATE clusters_cluster SET problem = 'No answer.'")
    assert Cluster.objects.filter(problem__icontains="no answer").exists()


def test_the_admin_panel_searches_an_operations_text(cluster, admin_client):
    for cause in ("team-a", "team-b"):
        Operation.objects.create(cluster=cluster, title=answered(cause), params=Sealed.of({}))
    page = admin_client.get("/admin/operations/operation/", {"q": '"answered: team-a"'})
    assert [row.title for row in page.context["cl"].result_list] == ["The cluster answered: team-a."]


def test_a_waiting_step_does_not_repeat_itself_in_another_language(cluster):
    with translation.override("zh-hans"):
        operation = Operation.objects.create(cluster=cluster, message=answered("no"), params=Sealed.of({}))
    # A worker reads the row before it knows the operation's language.
    step = Run(Lease.take(operation.pk))
    with translation.override("zh-hans"):
        step.say(answered("no"))
        step.say(answered("yes"))
    assert [line.text for line in operation.log.all()] == ["The cluster answered: yes."]


def test_sentences_that_are_joined_keep_their_codes(cluster):
    assert stored(messages.join(gettext("Run Helm"), answered("5%")), "zh-hans") == "运行 Helm 集群返回：5%。"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_restored_message_keeps_its_code_and_its_text(cluster, tmp_path):
    with translation.override("zh-hans"):
        Cluster.objects.update(problem=answered("no"))
    run("backup", tmp_path / "backup")
    Cluster.objects.update(problem="")

    run("restore", tmp_path / "backup", "--replace")

    assert Cluster.objects.get(problem__icontains="集群返回：no").problem == "The cluster answered: no."
