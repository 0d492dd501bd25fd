"""Running a command in a container, over the API server's exec protocol: a frame's first byte names its channel."""

import json
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from urllib.parse import urlencode

from console.kube import kinds
from console.kube.errors import ApiError, UnreachableError
from console.kube.objects import dig
from console.kube.streams import AsyncClient, Socket, network_errors, pinged_frames

INPUT, OUTPUT, ERRORS, STATUS, SIZE = b"\x00", b"\x01", b"\x02", b"\x03", b"\x04"
_PROTOCOL = "v4.channel.k8s.io"
_PING_SECONDS = 30
_FRAME_BYTES = 2**16
_LONGEST_ERROR = 2000


class CommandFailed(ApiError):
    """It ran, and its exit code is not 0. The message is the last line of its standard error."""


@dataclass(frozen=True)
class Container:
    namespace: str
    pod: str
    name: str

    def run(self, client: AsyncClient, script: str, *streams: str) -> AbstractAsyncContextManager[Socket]:
        return client.socket(self._path(["/bin/sh", "-c", script], *streams), protocol=_PROTOCOL, ping=_PING_SECONDS)

    async def output(self, client: AsyncClient, command: list[str], stdin: bytes = b"") -> AsyncGenerator[bytes, None]:
        """What the command prints, as fast as the caller takes it. Raises KubeError unless it ends with code 0.

        This protocol cannot close standard input, so the command must know how much to read.
        """
        path, errors = self._path(command, "stdout", "stderr", *["stdin"] * bool(stdin)), b""
        async with client.socket(path, protocol=_PROTOCOL, pinged=True) as socket:
            with network_errors():
                for start in range(0, len(stdin), _FRAME_BYTES):
                    await socket.send_bytes(INPUT + stdin[start : start + _FRAME_BYTES])
            async for frame in pinged_frames(socket):
                channel, data = frame[:1], frame[1:]
                if channel == OUTPUT and data:
                    yield data
                elif channel == ERRORS:
                    errors = (errors + data)[-_LONGEST_ERROR:]
                elif channel == STATUS and data:
                    if code := exit_code(data):
                        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
                        raise CommandFailed(500, {"message": last_line or f"exit code {code}"})
                    return
        raise UnreachableError("the connection was closed")

    def _path(self, command: list[str], *streams: str) -> str:
        query = {"container": self.name, "command": command, **dict.fromkeys(streams, "true")}
        return f"{kinds.POD.path(self.namespace, self.pod, 'exec')}?{urlencode(query, doseq=True)}"


def exit_code(report: bytes) -> int:
    """The exit code in the Status that ends an exec. Raises if the command could not be run at all."""
    try:
        status = json.loads(report)
    except ValueError:
        status = {"message": report.decode(errors="replace")}
    if dig(status, "status") == "Success":
        return 0
    failure = ApiError(500, status)
    code = next((cause.get("message", "") for cause in failure.causes if cause.get("reason") == "ExitCode"), "")
    if not code.isdecimal():
        raise failure
    return int(code)
