"""Keeps a child process, such as Helm, supplied with credentials that expire while it runs.

Its kubeconfig names an exec plugin of ours, which asks this process over a socket that the child inherits. So no secret
is in a file, an argument or a variable, and the user's own plugin still runs only here, with its time limit.
"""

import json
import math
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from console.kube.connection import Connection
from console.kube.errors import CredentialsError

_API_VERSION = "client.authentication.k8s.io/v1"
_PLUGIN = "import os, sys; line = int(sys.argv[1]); os.write(line, b'?'); print(open(line).readline())"


@dataclass
class Relay:
    kubeconfig: str = field(repr=False)
    descriptors: tuple[int, ...] = ()
    """For the child to inherit."""
    failure: CredentialsError | None = None
    """Why its latest request went unanswered. The child itself learns only that its plugin failed."""


@contextmanager
def relaying(connection: Connection) -> Iterator[Relay]:
    connection = connection.renewed()
    if connection.renew_at == math.inf:
        yield Relay(connection.kubeconfig())
        return
    ours, theirs = socket.socketpair()
    with theirs:
        command = {"command": sys.executable, "args": ["-IS", "-c", _PLUGIN, str(theirs.fileno())]}
        plugin = {"apiVersion": _API_VERSION, "interactiveMode": "Never", **command}
        relay = Relay(connection.kubeconfig(plugin), (theirs.fileno(),))
        # A thread, since Helm also needs credentials while it is being stopped, to mark its release as failed.
        threading.Thread(target=_answer, args=[ours, connection, relay], name="credential-relay", daemon=True).start()
        yield relay


def _answer(line: socket.socket, connection: Connection, relay: Relay) -> None:
    """Answers the child's requests for credentials, until it closes its end."""
    with line, suppress(ConnectionError):
        while line.recv(1):
            try:
                answer, relay.failure = _exec_credential(connection.renewed()), None
            except CredentialsError as error:
                answer, relay.failure = "", error
            line.sendall(f"{answer}\n".encode())


def _exec_credential(connection: Connection) -> str:
    status = {"token": connection.token, "clientCertificateData": connection.certificate}
    status["clientKeyData"] = connection.key
    if connection.renew_at != math.inf:
        # Not the real expiry: client-go would use the token up to that instant, and be refused on the way.
        status["expirationTimestamp"] = datetime.fromtimestamp(connection.renew_at, UTC).isoformat()
    return json.dumps({"apiVersion": _API_VERSION, "kind": "ExecCredential", "status": status})
