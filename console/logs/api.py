"""A log as a stream of plain text, or of JSON lines."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.http import HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from console.accounts.access import Access
from console.accounts.revocation import while_allowed
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Problem, asking_cluster
from console.kube.errors import KubeError
from console.logs import json_lines
from console.logs.search import LONGEST_SEARCH
from console.logs.sources import Source, as_text, break_note, poll_interval, read_log, saved
from console.web.api.responses import FileView
from console.web.forms.serializers import Schema
from console.web.pages.rendering import locate

Finder = Callable[[Access, Cluster, dict[str, str], str, str], Source | None]
"""Takes the route's arguments, a pod's name and a container's. It checks that the caller may read the log."""


class LogQuery(Schema):
    pod = serializers.CharField(default="", allow_blank=True)
    container = serializers.CharField(default="", allow_blank=True)
    follow = serializers.BooleanField(default=False, help_text="Wait for it to start, and stay until it ends.")
    tail = serializers.IntegerField(required=False, min_value=1, max_value=10**9, help_text="Only the last lines.")
    search = serializers.CharField(
        default="",
        allow_blank=True,
        trim_whitespace=False,
        max_length=LONGEST_SEARCH,
        help_text="Only the lines with this text, each after its number. The case of A to Z is ignored.",
    )
    download = serializers.BooleanField(default=False, help_text="Have a browser save it as a file.")
    offset = serializers.IntegerField(
        default=0, min_value=0, max_value=2**62, help_text="Begin after this many bytes. Only for a saved log."
    )
    json_lines = serializers.BooleanField(
        default=False,
        help_text="Send a saved log as JSON lines, which give each position, keep notes apart and mark the end.",
    )
    log = serializers.CharField(
        default="", allow_blank=True, help_text="With `json_lines`, the `log` of the line that gave the `offset`."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for one, other in [("offset", "tail"), ("offset", "search"), ("json_lines", "search")]:
            if attrs.get(one) and attrs.get(other):
                message = _("Give %(one)s or %(other)s, not both.") % {"one": one, "other": other}
                raise serializers.ValidationError({one: message})
        return attrs


class LogView(FileView):
    finder: Finder | None = None

    @extend_schema(parameters=[LogQuery], responses={(200, "text/plain"): str, (200, json_lines.MEDIA_TYPE): str})
    def get(self, request: Request, **route: str) -> HttpResponseBase:
        """Its main log, or that of the pod that `pod` names. It is empty until something has started.

        The main log is the driver's for a job, and the first pod's for anything else.
        """
        access, cluster = locate(request, route["cluster"])
        query, finder = LogQuery.checked(request.query_params).validated_data, self.finder
        assert finder
        find = partial(finder, access, cluster, route, query["pod"], query["container"])
        if query["json_lines"]:
            log = json_lines.lines(find, query["follow"], query.get("tail"), query["offset"], query["log"])
            media_type, last_words = json_lines.MEDIA_TYPE, json_lines.error_line
        else:
            log, media_type, last_words = _chunks(cluster, find, query), "text/plain; charset=utf-8", break_note
        # Opened here, on the server's event loop, so that a failure can still set the status.
        with asking_cluster():
            async_to_sync(_first)(log)
        headers = {"X-Accel-Buffering": "no"}
        if query["download"]:
            name = query["pod"] or route.get("name") or route["id"]
            headers["Content-Disposition"] = content_disposition_header(True, f"{name}.log") or ""
        log = while_allowed(log, access, Role.VIEWER, cluster, route.get("namespace", ""))
        return StreamingHttpResponse(_rest(log, last_words), content_type=media_type, headers=headers)


async def _chunks(
    cluster: Cluster, find: Callable[[], Source | None], query: dict[str, Any]
) -> AsyncGenerator[bytes, None]:
    began = time.monotonic()
    while (source := await sync_to_async(find)()) is None:
        yield b""
        if not query["follow"]:
            return
        await asyncio.sleep(poll_interval(began, 1))
    if query["offset"]:
        log = as_text(saved(source).read(follow=query["follow"], tail=None, offset=query["offset"]))
    else:
        log = read_log(cluster, source, follow=query["follow"], tail=query.get("tail"), search=query["search"])
    async with aclosing(log):
        async for chunk in log:
            yield chunk


async def _first(log: AsyncGenerator[bytes, None]) -> None:
    await anext(log)


async def _rest(
    log: AsyncGenerator[bytes, None], last_words: Callable[[KubeError | Problem], str]
) -> AsyncIterator[bytes]:
    """Says so in the text if the log breaks off, since the status has gone out by then."""
    async with aclosing(log):
        try:
            async for chunk in log:
                yield chunk
        except (KubeError, Problem) as error:
            yield last_words(error).encode()
