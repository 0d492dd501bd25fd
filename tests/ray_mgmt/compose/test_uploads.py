import base64
import io
import zipfile

import pytest

from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.clusters.models import Cluster
from console.sealed import Sealed
from ray_mgmt.compose import library, sources, uploads
from ray_mgmt.compose.api import draft_by_fields
from ray_mgmt.compose.inputs import UploadSerializer
from ray_mgmt.compose.models import Upload
from ray_mgmt.workloads import RAY_JOBS
from tests.ray_mgmt.compose.making import new, zipped

pytestmark = pytest.mark.django_db

ACCESS = Access.system("test")


@pytest.fixture
def cluster():
    return Cluster.objects.create(name="test", credentials=Sealed.of({}))


def keep(cluster, text):
    return uploads.upload(ACCESS, cluster, "default", [("main.py", io.BytesIO(text.encode()))])


def test_old_uploads_go_unless_a_template_uses_them(cluster):
    in_template, loose = keep(cluster, "used"), keep(cluster, "loose")
    draft = new(RAY_JOBS, sources.surroundings(ACCESS, cluster, "default"), upload=in_template.digest)
    library.save_template(ACCESS, cluster, draft, name="mine")
    newer = {keep(cluster, str(number)).digest for number in range(uploads.KEPT_PER_NAMESPACE)}
    assert set(Upload.objects.values_list("digest", flat=True)) == newer | {in_template.digest}
    assert uploads.find_upload(ACCESS, cluster, loose.digest) is None
    assert set(AuditRecord.objects.values_list("action", flat=True)) == {"code.upload", "template.save"}


def test_an_upload_that_was_let_go_is_read_back_from_its_config_maps(cluster):
    kept = keep(cluster, "print(1)")
    parts = uploads.parts_of(kept, "default")
    Upload.objects.all().delete()
    uploads.keep_parts(ACCESS, cluster, "default", parts)
    assert uploads.parts_of(uploads.find_upload(ACCESS, cluster, kept.digest), "default") == parts


def test_what_an_ignore_file_lists_is_named_and_not_stored(cluster):
    project = zipped({"main.py": "", ".gitignore": ".env", ".env": "KEY=hush"})
    kept = uploads.upload(ACCESS, cluster, "default", [("a.zip", io.BytesIO(project))])
    uploads.keep_in(ACCESS, cluster, "other", kept.digest)
    for stored in Upload.objects.all():
        [part] = uploads.parts_of(stored, "default")
        content = base64.b64decode(part["binaryData"]["part-000"])
        assert zipfile.ZipFile(io.BytesIO(content)).namelist() == [".gitignore", "main.py"]
        assert UploadSerializer(stored).data["left_out"] == [
            {"path": ".env", "file_count": 1, "ignore_file": ".gitignore"}
        ]


def test_over_the_api_a_new_upload_replaces_only_the_old_ones_requirements(cluster):
    def project(requirements):
        files = [("main.py", io.BytesIO()), ("requirements.txt", io.BytesIO(requirements))]
        return uploads.upload(ACCESS, cluster, "default", files).digest

    for own, expected in (([], ["numpy"]), (["requests==2.31.0"], ["requests==2.31.0"])):
        draft = new(RAY_JOBS, sources.surroundings(ACCESS, cluster, "default"), upload=project(b"six"), pip=own)
        library.save_template(ACCESS, cluster, draft, name="mine")
        fields = {"template": "default/mine", "upload": project(b"numpy")}
        assert draft_by_fields(ACCESS, cluster, "rayjobs", fields).values["pip"] == expected
