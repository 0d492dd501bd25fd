"""Fixtures for tests of the foundations that run inside the pytest process."""

import socket

import pytest
from django.test import Client

from console.accounts.models import User
from tests.console.helpers import Tenant, stored_cluster
from tests.support.cast import make_cast
from tests.support.console import free_port


@pytest.fixture
def cluster(db):
    """The cluster `test`. Nothing listens at its address."""
    return stored_cluster("test")


@pytest.fixture
def cast(cluster):
    return make_cast(cluster.name)


@pytest.fixture
def signed_in(cast):
    def client_of(name):
        client = Client()
        client.force_login(User.objects.get(username=name))
        return client

    return client_of


@pytest.fixture
def bearer(cast):
    return lambda name: Client(headers={"Authorization": f"Bearer {cast[name]}"})


@pytest.fixture
def tenant(kube, control_plane, namespace):
    """A real ServiceAccount with no rights yet."""
    return Tenant(kube, control_plane, namespace)


@pytest.fixture
def closed_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture
def silent_server():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYDECK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
