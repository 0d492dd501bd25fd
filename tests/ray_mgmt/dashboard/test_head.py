import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from console.kube.connection import Connection
from console.kube.errors import ApiError
from console.kube.objects import merged
from console.kube.streams import AsyncClient
from ray_mgmt.core.head import token_source
from tests.ray_mgmt.samples import pod_spec, ray_cluster


def with_token(name="demo", **options):
    return merged(ray_cluster(name), {"spec": {"authOptions": {"mode": "token", **options}}})


def with_variable(**source):
    return ray_cluster(pod=pod_spec({"env": [{"name": "RAY_AUTH_TOKEN", **source}]}))


@pytest.mark.parametrize(
    ("cluster", "secret", "key"),
    [
        (ray_cluster(), "", "auth_token"),
        (with_token(), "demo", "auth_token"),
        (with_token(mode="disabled"), "", "auth_token"),
        (with_token(secretName="ours"), "ours", "auth_token"),
        (with_token(enableK8sTokenAuth=True), "", "auth_token"),
        (with_token("abc" + "d" * 50), "d" * 50, "auth_token"),
        (with_token("abc-" + "d" * 49), "r" + "d" * 49, "auth_token"),
        (with_token("abc7" + "d" * 49), "r" + "d" * 49, "auth_token"),
        (with_variable(valueFrom={"secretKeyRef": {"name": "by-hand", "key": "k"}}), "by-hand", "k"),
        (with_variable(value="literal"), "", "auth_token"),
    ],
)
def test_where_the_token_is(cluster, secret, key):
    assert token_source(cluster) == {"token_secret": secret, "token_key": key}


def test_a_heads_redirect_is_not_followed_with_the_consoles_credential():
    asked = []

    async def redirect(request):
        asked.append(request.path)
        return web.Response(status=302, headers={"Location": "/elsewhere"}, text="Moved")

    async def connect():
        head = web.Application()
        head.router.add_get("/{path}", redirect)
        async with (
            TestServer(head) as server,
            AsyncClient(Connection(str(server.make_url("")), token="secret")) as client,
            client.socket("/tail"),
        ):
            pass

    with pytest.raises(ApiError, match="Moved"):
        asyncio.run(connect())
    assert asked == ["/tail"]
