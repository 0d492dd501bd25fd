"""The job form's answers that need no cluster."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console.accounts.models import User
from console.clusters.models import Cluster
from console.sealed import Sealed
from ray_mgmt.create.models import SavedTemplate
from tests.ray_mgmt.create.making import zipped

pytestmark = pytest.mark.django_db

PAGE = "/clusters/offline/rayjobs/new/"
SAVE = {"name": "demo", "save_template": "", "template_name": "mine"}


@pytest.fixture(autouse=True)
def _administrator(client):
    Cluster.objects.create(name="offline", credentials=Sealed.of({}))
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
