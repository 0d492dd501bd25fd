"""NUL and lone surrogates, on both databases. `make test-postgres` runs these on the second."""

import pytest

from console.accounts.models import AuditRecord

pytestmark = pytest.mark.django_db


def test_rows_that_are_written_together_are_scrubbed():
    AuditRecord.objects.bulk_create(AuditRecord(target=text, after=[text]) for text in ("a\0", "é\ud800", "😀"))

    rows = AuditRecord.objects.order_by("pk").values_list("target", "after")
    assert list(rows) == [(text, [text]) for text in ("a\ufffd", "é\ufffd", "😀")]


def test_a_record_that_was_scrubbed_can_be_searched_in_any_script():
    AuditRecord.objects.create(after={"reason": "测试\0"})

    assert AuditRecord.objects.filter(after__icontains="测试").count() == 1
