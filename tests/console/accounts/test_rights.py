import asyncio
import itertools

import pytest

from console.accounts import revocation


@pytest.mark.django_db(transaction=True)
def test_those_who_ask_during_a_reading_get_its_result_and_not_the_one_before(monkeypatch):
    monkeypatch.setattr(revocation, "_read", itertools.count().__next__)

    async def ask():
        fingerprint = revocation.PermissionsHash()
        first = await fingerprint.no_older_than(600)
        return first, *await asyncio.gather(fingerprint.no_older_than(-1), fingerprint.no_older_than(600))

    assert asyncio.run(ask()) == (0, 1, 1)
