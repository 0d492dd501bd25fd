import asyncio

import pytest
from asgiref.sync import async_to_sync

from console.accounts import revocation
from console.accounts.access import Access
from console.accounts.models import ApiToken, Grant, User
from console.accounts.roles import Role
from console.core.problems import Forbidden


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda: Grant.objects.all().adelete(), id="grant taken away"),
        pytest.param(lambda: ApiToken.objects.all().adelete(), id="token revoked"),
        pytest.param(lambda: User.objects.aupdate(is_active=False), id="user disabled"),
    ],
)
def test_a_silent_stream_ends_with_the_right_to_it(cluster, cast, monkeypatch, end):
    monkeypatch.setattr(revocation, "RECHECK_SECONDS", 0.01)
    access, closed = Access.of_token(ApiToken.objects.get(user__username="viewer").pk), []

    async def source():
        try:
            for chunk in (b"one", b"two"):
                await asyncio.sleep(0.05)
                yield chunk
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async def read():
        stream = revocation.while_allowed(source(), access, Role.VIEWER, cluster, "team-a")
        assert [await anext(stream), await anext(stream)] == [b"one", b"two"]
        await end()
        with pytest.raises(Forbidden):
            await asyncio.wait_for(anext(stream), 60)

    async_to_sync(read)()
    assert closed
