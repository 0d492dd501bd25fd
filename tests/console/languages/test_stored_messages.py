from decimal import Decimal

import pytest
from django.db import connection
from django.utils import translation

from console.clusters.models import Cluster
from console.core import messages
from console.core.messages import gettext, gettext_lazy, ngettext

pytestmark = pytest.mark.django_db


def read_as(cluster, language):
    with translation.override(language):
        return Cluster.objects.get(pk=cluster.pk).problem


def gave_up():
    return gettext("Gave up after %(seconds)d seconds.") % {"seconds": Decimal(30)}


def jobs(count):
    return ngettext("%(count)d job", "%(count)d jobs", count) % {"count": count}


def answered(cause):
    return gettext("The cluster answered: %(cause)s.") % {"cause": cause}


@pytest.mark.parametrize("written_in", ["en", "zh-hans"])
@pytest.mark.parametrize(
    ("message", "english", "chinese"),
    [
        (lambda: gettext_lazy("Run Helm"), "Run Helm", "运行 Helm"),
        (lambda: str(RuntimeError(gave_up())), "Gave up after 30 seconds.", "等待 30 秒后已放弃。"),
        (lambda: answered("5% of %(x)s"), "The cluster answered: 5% of %(x)s.", "集群返回：5% of %(x)s。"),
        (lambda: answered(gettext("Run Helm")), "The cluster answered: Run Helm.", "集群返回：运行 Helm。"),
        (lambda: jobs(1), "1 job", "1 个作业"),
        (lambda: jobs(2), "2 jobs", "2 个作业"),
        (lambda: messages.join("5%.", "", gave_up()), "5%. Gave up after 30 seconds.", "5%. 等待 30 秒后已放弃。"),
    ],
)
def test_a_stored_message_is_read_in_either_language(cluster, written_in, message, english, chinese):
    with translation.override(written_in):
        Cluster.objects.update(problem=message())
    assert [read_as(cluster, "en"), read_as(cluster, "zh-hans")] == [english, chinese]


@pytest.mark.parametrize("text", ["", "Run Helm", "运行 Helm", '\x1e{"code": "Run Helm"}', "\x1e"])
def test_text_without_a_code_stays_as_it_is(cluster, text):
    Cluster.objects.update(problem=text)
    assert read_as(cluster, "en") == read_as(cluster, "zh-hans") == text


def test_a_row_of_an_earlier_release_keeps_its_text(cluster):
    with connection.cursor() as cursor:
        cursor.execute("UPDATE clusters_cluster SET problem = %s", ["运行 Helm"])
    assert read_as(cluster, "en") == "运行 Helm"


def test_only_the_arguments_that_a_message_names_are_stored():
    message = gettext("The cluster answered: %(cause)s.") % {"cause": "No.", "password": "secret"}
    assert messages.dump(message) == {"code": "The cluster answered: %(cause)s.", "args": {"cause": "No."}}
