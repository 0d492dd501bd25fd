import base64
import io
import zipfile

import pytest

from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.clusters.models import Cluster
from console.sealed import Sealed
from ray_mgmt.core.workloads import RAY_JOBS
from ray_mgmt.create import draft_sources, templates
from ray_mgmt.create.api import draft_by_fields
from ray_mgmt.create.models import Upload
from ray_mgmt.create.template_serializers import UploadSerializer
from ray_mgmt.create.uploads import storage
from tests.ray_mgmt.create.making import new, zipped

pytestmark = pytest.mark.django_db

ACCESS = Access.system("test")


@pytest.fixture
def cluster():
    return Cluster.objects.create(name="test", credentials=Sealed.of({}))


def keep(cluster, text):
    return storage.upload(ACCESS, cluster, "default", [("main.py", io.BytesIO(text.encode()))])


def test_old_uploads_go_unless_a_template_uses_them(cluster):
    in_template, loose = keep(cluster, "used"), keep(cluster, "loose")
    draft = new(RAY_JOBS, draft_sources.cluster_facts(ACCESS, cluster, "default"), upload=in_template.digest)
    templates.save_template(ACCESS, cluster, draft, name="mine")
    newer = {keep(cluster, str(number)).digest for number in range(storage.KEPT_PER_NAMESPACE)}
    assert set(Upload.objects.values_list("digest", flat=True)) == newer | {in_template.digest}
    assert storage.find_upload(ACCESS, cluster, loose.digest) is None
    assert set(AuditRecord.objects.values_list("action", flat=True)) == {"code.upload", "template.save"}


def test_an_upload_that_was_let_go_is_read_back_from_its_config_maps(cluster):
    kept = keep(cluster, "print(1)")
    parts = storage.parts_of(kept, "default")
    Upload.objects.all().delete()
    storage.keep_parts(ACCESS, cluster, "default", parts)
    assert storage.parts_of(storage.find_upload(ACCESS, cluster, kept.digest), "default") == parts


def test_what_an_ignore_file_lists_is_named_and_not_stored(cluster):
    project = zipped({"main.py": "", ".gitignore": ".env", ".env": "KEY=hush"})
    kept = storage.upload(ACCESS, cluster, "default", [("a.zip", io.BytesIO(project))])
    storage.keep_in(ACCESS, cluster, "other", kept.digest)
    for stored in Upload.objects.all():
        [part] = storage.parts_of(stored, "default")
        content = base64.b64decode(part["binaryData"]["part-000"])
        assert zipfile.ZipFile(io.BytesIO(content)).namelist() == [".gitignore", "main.py"]
        assert UploadSerializer(stored).data["left_out"] == [
            {"path": ".env", "file_count": 1, "ignore_file": ".gitignore"}
        ]


def test_over_the_api_a_new_upload_replaces_only_the_old_ones_requirements(cluster):
    def project(requirements):
        files = [("main.py", io.BytesIO()), ("requirements.txt", io.BytesIO(requirements))]
        return storage.upload(ACCESS, cluster, "default", files).digest

    for own, expected in (([], ["numpy"]), (["requests==2.31.0"], ["requests==2.31.0"])):
        draft = new(RAY_JOBS, draft_sources.cluster_facts(ACCESS, cluster, "default"), upload=project(b"six"), pip=own)
        templates.save_template(ACCESS, cluster, draft, name="mine")
        fields = {"template": "default/mine", "upload": project(b"numpy")}
        assert draft_by_fields(ACCESS, cluster, "rayjobs", fields).values["pip"] == expected
