"""The job form's answers that need no cluster."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console.accounts.models import User
from console.clusters.models import Cluster
from console.core.documents import write_documents
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.create.models import SavedTemplate
from tests.console.helpers import stored_cluster
from tests.ray_mgmt.create.making import zipped
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import config_map, ray_job, service
from tests.support.cast import make_cast

pytestmark = pytest.mark.django_db

PAGE = "/clusters/offline/rayjobs/new/"
FROM_YAML = "/clusters/offline/rayjobs/yaml/"
SAVE = {"name": "demo", "save_template": "", "template_name": "mine"}


@pytest.fixture(autouse=True)
def _administrator(client):
    stored_cluster("offline")
    client.force_login(User.objects.create(username="root", is_superuser=True))


def test_a_saved_template_is_opened_so_that_a_reload_saves_nothing(client):
    page = client.post(PAGE, SAVE | {"script": "print(42)"}, follow=True)
    assert page.redirect_chain == [(f"{PAGE}?template=default%2Fmine", 302)]
    assert "Saved as the template default/mine" in page.text
    assert "print(42)" in page.text


def test_what_an_upload_left_out_is_shown_before_it_is_used(client):
    project = SimpleUploadedFile("a.zip", zipped({"main.py": "", ".gitignore": ".env", ".env": ""}))
    assert "ignore files leave out: .env." in client.post(PAGE, SAVE | {"files": project}).text
    assert not SavedTemplate.objects.exists()


def test_an_encoding_without_its_zip_does_not_go_on_with_the_old_code(client):
    assert "Choose the zip again" in client.post(PAGE, SAVE | {"script": "1", "name_encoding": "gbk"}).text
    assert not SavedTemplate.objects.exists()


def mirrored(kind, name, namespace=""):
    Store(Cluster.objects.get().pk, WATCHED[kind]).save([thing(kind, name, namespace=namespace, spec={})])


def test_a_form_names_what_comes_along_except_its_own_script(client):
    client.post(PAGE, SAVE | {"script": "print(42)"})
    assert 'id="kept"' not in client.get(PAGE, {"template": "default/mine"}).text
    page = client.post(f"{PAGE}from-yaml/", {"manifests": write_documents(config_map(), ray_job())})
    assert "<code>ConfigMap/code</code>" in page.text


@pytest.mark.parametrize("path", ["rayjobs", "operations"])
def test_a_list_says_that_its_namespace_is_not_found(client, path):
    mirrored("Namespace", "team-a")
    for name, is_said in [("team-a", False), ("taem-a", True)]:
        page = client.get(f"/clusters/offline/{path}/", {"namespace": name})
        assert (f"selected>{name} (not found)" in page.text) == is_said


def test_a_template_proposes_a_name_that_is_free(client):
    def proposed(template):
        return client.get(PAGE, {"template": template}).context["form"].draft

    client.post(PAGE, SAVE | {"script": "print(42)"})
    for namespace in ("default", "team-a"):
        mirrored("Namespace", namespace)
    assert [proposed(name).values["name"] for name in ("estimate-pi", "default/mine")] == ["estimate-pi", "demo"]

    for name, namespace in [("estimate-pi", "team-a"), ("estimate-pi-2", "default"), ("demo", "default")]:
        mirrored("RayJob", name, namespace)

    assert proposed("estimate-pi").values["name"] == "estimate-pi-3"
    assert [obj["metadata"]["name"] for obj in proposed("default/mine").objects] == ["demo-2-script", "demo-2"]


@pytest.fixture
def developer(client):
    make_cast("offline")
    for namespace in ("default", "team-a"):
        mirrored("Namespace", namespace)
    client.force_login(User.objects.get(username="developer"))
    return client


def test_from_yaml_chooses_a_developers_only_namespace(developer):
    assert '<option value="team-a" selected>' in developer.get(FROM_YAML).text


def test_one_fix_moves_a_whole_file_to_the_chosen_namespace(developer):
    text = "# mine\n" + write_documents(config_map("code", "theirs"), ray_job("demo", "default"), service("web"))
    sent = {"namespace": "team-a", "manifests": text}
    assert 'name="fix" value="namespace-differs"' in developer.post(FROM_YAML, sent).text

    fixed = developer.post(FROM_YAML, sent | {"fix": "namespace-differs"}).context["form"]["manifests"].value

    assert fixed == re.sub("namespace: (theirs|default)", "namespace: team-a", text)
