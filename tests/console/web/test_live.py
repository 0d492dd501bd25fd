import asyncio
from contextlib import suppress

import pytest
from channels.layers import get_channel_layer

from console.web.live.hints import CONSOLE_GROUP, Hint, send_hints


@pytest.mark.parametrize("turns", range(1, 6))
def test_sending_never_swallows_a_cancellation(turns):
    async def keep_sending():
        for _ in range(100):
            await send_hints(CONSOLE_GROUP, [Hint("Cluster")])
            await asyncio.sleep(0)

    async def cancelled():
        task = asyncio.create_task(keep_sending())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(cancelled())


def test_a_cancellation_that_the_layer_swallows_is_raised_again(monkeypatch):
    async def swallow(*_):
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(1)

    monkeypatch.setattr(get_channel_layer(), "group_send", swallow)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(send_hints(CONSOLE_GROUP, [Hint("Cluster")]))


def test_without_redis_a_hint_is_dropped_with_a_warning(settings, tmp_path, caplog):
    backend = "channels_redis.pubsub.RedisPubSubChannelLayer"
    settings.CHANNEL_LAYERS = {"default": {"BACKEND": backend, "CONFIG": {"hosts": [f"unix://{tmp_path}/none"]}}}

    asyncio.run(send_hints(CONSOLE_GROUP, [Hint("Cluster")]))

    assert "Could not send live hints" in caplog.text
