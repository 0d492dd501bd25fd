"""The address the console listens on, and the host names it answers to there."""

import errno
import fcntl
import ipaddress
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from console.core.command_errors import LaunchError

_SIOCGIFADDR = 0x8915 if sys.platform == "linux" else 0xC0206921
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, host: str, port: str) -> "Address":
        if not (port.isdecimal() and len(port) <= 5 and 1 <= int(port) <= 65535):
            raise LaunchError(f"--port must be a number from 1 to 65535, not {port!r}.")
        if not (host := host.strip("[] ").lower()):
            raise LaunchError("--host must be a name or an address of this machine, such as 127.0.0.1.")
        return cls(host, int(port))

    @property
    def reachable_host(self) -> str:
        """Where a client on this machine connects."""
        return _LOOPBACK_FOR_WILDCARD.get(self.host, self.host)

    @property
    def url(self) -> str:
        return f"http://{_as_in_url(self.reachable_host)}:{self.port}"

    def host_names(self) -> list[str]:
        """For ALLOWED_HOSTS. Never `*`, which would also let any site's pages open our WebSockets."""
        names = [self.host]
        if self.host in _LOOPBACK_FOR_WILDCARD:
            machine = socket.gethostname().lower()
            names += [machine, f"{machine.partition('.')[0]}.local", *_ipv4_addresses()]
        if self.host == "::":
            names += _ipv6_addresses()
        return [_as_in_url(name) for name in dict.fromkeys(names)]

    def listen(self) -> socket.socket:
        """Take the port. The launcher keeps it, so nothing can slip in during set-up or a restart of web."""
        try:
            if ":" in self.host:
                both = self.host == "::" and socket.has_dualstack_ipv6()
                return socket.create_server((self.host, self.port), family=socket.AF_INET6, dualstack_ipv6=both)
            return socket.create_server((self.host, self.port))
        except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
            raise LaunchError(self._explain(getattr(error, "errno", None))) from error

    def _explain(self, code: int | None) -> str:
        if code == errno.EADDRINUSE:
            return f"Port {self.port} is already in use on {self.host}; free it, or choose another with --port."
        if code == errno.EACCES:
            return f"You may not listen on port {self.port}; choose one above 1023 with --port."
        return f"Cannot listen on {self.host}; --host must be a name or an address of this machine."


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def _as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _ipv4_addresses() -> list[str]:
    addresses = []
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _index, interface in socket.if_nameindex():
            with suppress(OSError):  # an interface with no address
                answer = fcntl.ioctl(handle, _SIOCGIFADDR, struct.pack("256s", interface.encode()))
                addresses.append(socket.inet_ntoa(answer[20:24]))
    return addresses


def _ipv6_addresses() -> list[str]:
    table = Path("/proc/net/if_inet6")
    rows = table.read_text().splitlines() if table.exists() else []
    return [str(ipaddress.IPv6Address(int(row.split()[0], 16))) for row in rows]
