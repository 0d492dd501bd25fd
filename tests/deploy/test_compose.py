import psycopg
import pytest
import urllib3

from console.kube import kinds
from console.provisioning import assets
from tests.deploy.compose import Stack, resolve, services_of
from tests.deploy.recipes import image_config, new_secrets
from tests.ray_mgmt.samples import ray_cluster, send
from tests.support.api import Api
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

SECRETS = ["RAYDECK_SECRET_KEY", "RAYDECK_ENCRYPTION_KEYS", "POSTGRES_PASSWORD", "REDIS_PASSWORD"]
LASTING = ["postgres", "redis", "web", "worker", "beat", "watcher"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(tmp_path, name):
    result = resolve(tmp_path, new_secrets() | {name: ""})
    assert result.returncode != 0
    assert f"{name} is missing a value: deploy/new-secrets.sh prints one" in result.stderr


def test_secrets_are_new_each_time():
    first, second = new_secrets(), new_secrets()
    assert list(first) == SECRETS
    assert len({*first.values(), *second.values()}) == 8


def test_only_web_is_published_and_only_on_loopback(tmp_path):
    services = services_of(resolve(tmp_path, new_secrets() | {"WEB_PORT": 8080}))
    ports = [
        (name, port["host_ip"], port["published"]) for name in services for port in services[name].get("ports", [])
    ]
    assert ports == [("web", "127.0.0.1", "8080")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_settings_in_the_env_file_reach_every_process(tmp_path, line_end):
    services = services_of(resolve(tmp_path, new_secrets() | {"RAYDECK_HISTORY_DAYS": 7}, line_end))
    given = {name for name in services if services[name]["environment"].get("RAYDECK_HISTORY_DAYS") == "7"}
    assert given == {"migration", "web", "worker", "beat", "watcher"}


def test_the_image_is_not_run_as_root_and_writes_only_to_volumes(tmp_path):
    config, web = image_config(), services_of(resolve(tmp_path, new_secrets()))["web"]
    assert int(config["User"].partition(":")[0]) > 0
    folders = {item.partition("_DIR=")[2] for item in config["Env"] if "_DIR=" in item}
    assert folders == {volume["target"] for volume in web["volumes"]}


@pytest.mark.timeout(900)
def test_the_files_own_commands_make_a_working_console(tmp_path, control_plane, kube, namespace):
    # In the image, the wheel has brought them.
    assets.build()
    secrets = new_secrets()
    with Stack(tmp_path, services_of(resolve(tmp_path, secrets))) as stack:
        assert [name for name in LASTING if stack.is_healthy(name)] == []
        stack.up()

        api = Api(stack.url, stack.run("web", "raydeck", "token", "admin").stdout.strip())
        reply = api.request("POST", "clusters/", json={"name": "test", "kubeconfig": control_plane.kubeconfig})
        assert reply.status == 201, reply.data
        eventually(lambda: send(api, namespace, ray_cluster("demo"), query="dry_run=true").status == 200, 120)
        api.succeed(send(api, namespace, ray_cluster("demo")), 180)
        assert kube.find(kinds.RAY_CLUSTER, namespace, "demo")
        api.wait_for(f"clusters/test/namespaces/{namespace}/rayclusters/demo/", 120, name="demo")
        assert urllib3.request("GET", f"{stack.url}/static/vendor/tabler.min.css").status == 200
        with psycopg.connect(stack.database.url_of("raydeck")) as database:
            assert database.execute("SELECT username FROM accounts_user").fetchall() == [("admin",)]
        assert "NOAUTH" in stack.run("redis", "env", "-u", "REDISCLI_AUTH", "redis-cli", "ping").stdout
        doctor = stack.run("web", "raydeck", "doctor")
        assert doctor.returncode == 0, doctor.stdout

        assert stack.run("web", "sh", "-c", "raydeck backup - > raydeck.backup").returncode == 0
        assert api.request("DELETE", "clusters/test/").status == 204
        stack.stop("web", "worker", "beat", "watcher")
        restored = stack.run("web", "sh", "-c", "raydeck restore --replace - < raydeck.backup")
        assert restored.returncode == 0, restored.stderr
        stack.up()
        api.wait_for(f"clusters/test/namespaces/{namespace}/rayclusters/demo/", 120, name="demo")

        # Before Redis goes, which the processes rightly complain of.
        output = stack.output()
        assert "Traceback" not in output, output
        assert [name for name, value in secrets.items() if value in output] == []
        stack.processes["redis"][0].terminate()
        eventually(lambda: not stack.is_healthy("web"), 60)
