"""The nodes' network: a bridge in a namespace of its own, out of reach of the machine's firewall, with no way out.

No namespace has a name, so each vanishes with its last process, and its links with it.
"""

import ipaddress
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sandbox.core.commands import SandboxError, run
from sandbox.core.host import tool
from sandbox.core.layout import HOST_ADDRESS, HOST_LINK, NETWORK, NODES, Node


def check_range_is_free() -> None:
    routes = json.loads(run("list the routes", [tool("ip"), "-json", "-4", "route", "show", "table", "all"]))
    if route := conflicting_route(routes):
        owner = route.get("dev", "a route")
        raise SandboxError(f"The sandbox needs the addresses {NETWORK}, but {owner} already uses {route['dst']}.")


def conflicting_route(routes: Iterable[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    for route in routes:
        target = ipaddress.IPv4Network("0.0.0.0/0" if route["dst"] == "default" else route["dst"], strict=False)
        # Anything wider than a /8 is a default route, whole or in a VPN's halves.
        if target.prefixlen >= 8 and target.overlaps(ipaddress.IPv4Network(NETWORK)):
            return route
    return None


def connect_host(switch_pid: int) -> None:
    _configure(
        None,
        f"link add {HOST_LINK} type veth peer name uplink netns {switch_pid}",
        f"address add {HOST_ADDRESS}/24 dev {HOST_LINK}",
        f"link set {HOST_LINK} up",
    )
    _configure(switch_pid, "link add switch up type bridge", "link set uplink master switch up")


def connect_node(switch_pid: int, node: Node, node_pid: int) -> None:
    _configure(switch_pid, f"link add {node.name} master switch up type veth peer name eth0 netns {node_pid}")
    _configure(node_pid, *node_commands(node))


def node_commands(node: Node) -> list[str]:
    return [
        "link set lo up",
        f"address add {node.address}/24 dev eth0",
        "link set eth0 up",
        # Kubernetes needs a default route. This one ends at a bridge with no ports.
        "link add nowhere up type bridge",
        f"route add default dev nowhere src {node.address}",
        *(f"route add {other.pod_range} via {other.address}" for other in NODES if other != node),
    ]


def host_link_exists() -> bool:
    return Path("/sys/class/net", HOST_LINK).exists()


def disconnect_host() -> None:
    try:
        if host_link_exists():
            _configure(None, f"link delete {HOST_LINK}")
    except SandboxError:
        # The kernel may have been quicker: it removes the link along with the switch's namespace.
        if host_link_exists():
            raise


def _configure(pid: int | None, *commands: str) -> None:
    enter = [tool("nsenter"), f"--net=/proc/{pid}/ns/net"] if pid else []
    run("set up the sandbox's network", [*enter, tool("ip"), "-batch", "-"], stdin="\n".join(commands) + "\n")
