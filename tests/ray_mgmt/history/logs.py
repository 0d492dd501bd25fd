from asgiref.sync import async_to_sync
from django.test import AsyncClient

from console.logs.sources import read_log
from ray_mgmt.history.archive_reader import ArchivedLog
from ray_mgmt.history.archive_writer import ArchiveWriter


@async_to_sync
async def write(run, *pieces, name="driver", close=True, reason=""):
    """From the log's start, as after a new request to Ray."""
    writer = await ArchiveWriter.open(run, name)
    for piece in pieces:
        await writer.feed(piece)
        await writer.flush()
    if close:
        await writer.close(reason)
    await writer.archive.arefresh_from_db()
    return writer.archive


@async_to_sync
async def read(archive, tail=None, search=""):
    log = read_log(None, ArchivedLog.of(archive), follow=False, tail=tail, search=search)
    return b"".join([chunk async for chunk in log])


@async_to_sync
async def download(token, url):
    response = await AsyncClient().get(url, headers={"Authorization": f"Bearer {token}"})
    return b"".join([chunk async for chunk in response.streaming_content])


def numbered(count):
    return b"".join(b"line %07d of the log\n" % number for number in range(count))
