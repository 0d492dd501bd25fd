"""The web process: `python -m console.launcher.web FD` serves the console on an inherited listening socket."""

import socket
import sys
from contextlib import suppress

import uvicorn

from console.core.interpreter import tune_interpreter


def main() -> None:
    config = uvicorn.Config(
        "console.asgi:application",
        lifespan="off",
        # URLs carry one-time tokens, and uvicorn logs those of WebSockets at the info level.
        access_log=False,
        log_level="warning",
        # A followed log never ends by itself.
        timeout_graceful_shutdown=2,
        # Longer than proxies keep an idle connection, so that none sends a request down one that is just closing.
        timeout_keep_alive=130,
        server_header=False,
        # Django's set-up of logging then serves uvicorn's lines too.
        log_config=None,
        # uvicorn would believe any local caller's X-Forwarded-*. RAYDECK_PROXY_COUNT decides instead.
        proxy_headers=False,
    )
    config.load()
    tune_interpreter()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
