import asyncio

from ray_mgmt.terminal.flow_control import WINDOW, Backlog

CHUNKS = [b"%04d" % number * 256 for number in range(1000)]


async def print_all(backlog):
    for chunk in CHUNKS:
        await backlog.put(chunk)
    backlog.end()


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


async def drawn_after(stall):
    """A page that takes one chunk, stalls, and then keeps up."""
    backlog = Backlog()
    backlog.confirm(0)
    shell = asyncio.create_task(print_all(backlog))
    drawn, following = await backlog.take(), asyncio.create_task(backlog.take())
    await settle()
    assert (shell.done(), following.done()) == (False, False)
    stall(backlog)
    await settle()
    backlog.confirm(len(drawn))
    drawn += await following
    backlog.confirm(len(drawn))
    while chunk := await backlog.take():
        assert len(chunk) <= WINDOW + len(CHUNKS[0])
        drawn += chunk
        backlog.confirm(len(drawn))
    return drawn


def test_a_slow_page_holds_the_shell_back_and_loses_nothing():
    assert asyncio.run(drawn_after(lambda backlog: None)) == b"".join(CHUNKS)


def test_ctrl_c_skips_to_the_newest_output():
    drawn = asyncio.run(drawn_after(Backlog.interrupt))
    assert drawn.endswith(b"".join(CHUNKS[-10:]))
    assert len(drawn) < 3 * WINDOW
