import socket

import pytest

from console.core.command_errors import LaunchError
from console.launcher.address import Address


@pytest.mark.parametrize("port", ["0", "65536", "-1", "http", "", "80.5", "²"])
def test_bad_ports(port):
    with pytest.raises(LaunchError, match="--port must be a number from 1 to 65535"):
        Address.parse("127.0.0.1", port)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:8080"),
        ("::", "http://[::1]:8080"),
        ("[::1]", "http://[::1]:8080"),
        ("Console.Test", "http://console.test:8080"),
    ],
)
def test_the_url_is_one_a_browser_can_open(host, url):
    assert Address.parse(host, "8080").url == url


def test_a_chosen_host_is_the_only_name_added():
    assert Address.parse("console.test", "8080").host_names() == ["console.test"]


def test_every_address_means_this_machines_names_and_not_any_name():
    names = Address.parse("0.0.0.0", "8080").host_names()
    assert {socket.gethostname().lower(), "127.0.0.1"} <= set(names)
    assert "*" not in names
