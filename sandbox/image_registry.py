"""The pull half of the OCI distribution API, straight from the image store, so that nothing is ever pushed."""

import re
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sandbox.core.images import MANIFEST_FILE, MANIFEST_TYPE

# No part may start with a dot, which keeps every path inside the store.
_ROUTE = re.compile(
    r"/v2/(?P<repository>(?:[a-z0-9][a-z0-9._-]*/)+)(?P<kind>manifests|blobs)/"
    r"(?:(?P<digest>sha256:[0-9a-f]{64})|(?P<tag>\w[\w.-]*))",
    re.ASCII,
)


def locate(store: Path, path: str) -> tuple[Path, str] | None:
    """The file that answers a request, named by its digest, and its media type."""
    if not (route := _ROUTE.fullmatch(path.partition("?")[0])):
        return None
    pattern = f"*/{route['digest']}" if route["digest"] else f"{route['tag']}/{MANIFEST_FILE}"
    with suppress(OSError):
        for file in (store / "tags" / route["repository"]).glob(pattern):
            return file.resolve(), MANIFEST_TYPE if route["kind"] == "manifests" else "application/octet-stream"
    return None


def make_server(store: Path, address: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not (found := locate(store, self.path)):
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            file, media_type = found
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(file.stat().st_size))
            self.send_header("Docker-Content-Digest", file.name)
            self.end_headers()
            if self.command == "GET":
                with file.open("rb") as content:
                    self.connection.sendfile(content)

        do_HEAD = do_GET

    return ThreadingHTTPServer((address, port), Handler)


if __name__ == "__main__":
    make_server(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])).serve_forever()
