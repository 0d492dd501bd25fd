import base64
import hashlib
import io
import random
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.clusters.models import Cluster
from console.core.problems import Conflict, Refused
from console.sealed import Sealed
from ray_mgmt.core.workloads import RAY_JOBS
from ray_mgmt.create import draft_sources, templates
from ray_mgmt.create.api import draft_by_fields
from ray_mgmt.create.models import Chunk, JobCode, Upload
from ray_mgmt.create.uploads import chunks, retention, storage, zip_directory
from ray_mgmt.create.uploads.config_maps import keep_parts, parts_of
from ray_mgmt.create.uploads.serializers import UploadSerializer
from tests.ray_mgmt.create.making import new, zipped

pytestmark = pytest.mark.django_db

ACCESS = Access.system("test")


@pytest.fixture
def cluster():
    return Cluster.objects.create(name="test", credentials=Sealed.of({}))


def keep(cluster, text):
    return storage.upload(ACCESS, cluster, "default", [("main.py", io.BytesIO(text.encode()))])


def tidy():
    """As an hour later."""
    for rows, field in ((Upload.objects.order_by("uploaded_at"), "uploaded_at"), (Chunk.objects, "used_at")):
        for row in rows.all():
            rows.filter(pk=row.pk).update(**{field: getattr(row, field) - retention.GRACE})
    retention.enforce_retention()
    return set(Upload.objects.values_list("digest", flat=True))


def listing_of(files):
    return {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}


def send(cluster, files, namespace="default"):
    """As the client does. Returns the upload, and the paths that it had to send."""
    found = storage.look_up(ACCESS, cluster, namespace, listing_of(files))
    changed = io.BytesIO(zipped({path: files[path] for path in found.missing}, zipfile.ZIP_STORED))
    return found.upload or storage.upload_changes(ACCESS, cluster, namespace, listing_of(files), changed), found.missing


def files_in(upload):
    with chunks.open_zip(upload) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_only_what_has_changed_is_sent_and_stored(cluster):
    project = {"src/data.bin": random.Random(0).randbytes(2_500_000), "src/a.py": b"1", "src/z.py": b"9"}
    first, sent = send(cluster, project)
    assert (files_in(first), sent) == (project, list(project))
    assert send(cluster, project) == (first, [])
    before = retention.stored_bytes()

    changed = {**project, "src/a.py": b"a longer line", "src/copy.py": b"9"}
    second, sent = send(cluster, changed)
    assert (files_in(second), sent) == (changed, ["src/a.py"])
    assert retention.stored_bytes() - before < 2000
    assert hashlib.sha256(b"".join(chunks.content_of(second))).hexdigest().startswith(second.digest)
    assert send(cluster, changed, "other")[1] == list(changed)


def test_a_listing_gets_no_file_from_another_namespace_and_no_path_out_of_the_folder(cluster):
    send(cluster, {"key.py": b"hush"}, "other")
    with pytest.raises(Conflict, match=r"key\.py"):
        storage.upload_changes(ACCESS, cluster, "default", listing_of({"key.py": b"hush"}), io.BytesIO(zipped({})))
    with pytest.raises(Refused, match="outside"):
        storage.upload_changes(ACCESS, cluster, "other", listing_of({"../key.py": b"hush"}), io.BytesIO(zipped({})))


def test_old_uploads_go_unless_something_uses_them(cluster, monkeypatch):
    in_template, of_a_run, scheduled, _loose = (keep(cluster, text) for text in "abcd")
    draft = new(RAY_JOBS, draft_sources.cluster_facts(ACCESS, cluster, "default"), upload=in_template.digest)
    templates.save_template(ACCESS, cluster, draft, name="mine")
    JobCode.objects.create(cluster=cluster, owner_uid="uid", attempt=1, upload=of_a_run, config_maps=Sealed.of({}))
    monkeypatch.setattr(storage, "KEEPERS", [lambda *place: [scheduled.digest]])
    newer = {keep(cluster, str(number)).digest for number in range(retention.KEPT_PER_NAMESPACE)}
    assert tidy() == newer | {in_template.digest, of_a_run.digest, scheduled.digest}
    assert not Chunk.objects.filter(uses=None).exists()
    assert set(AuditRecord.objects.values_list("action", flat=True)) == {"code.upload", "template.save"}

    JobCode.objects.update(saved_at=timezone.now() - timedelta(days=91))
    assert of_a_run.digest not in tidy()


def test_past_the_total_the_oldest_upload_goes_even_if_a_run_had_it(cluster, settings):
    old, new = keep(cluster, "old"), keep(cluster, "new")
    JobCode.objects.create(cluster=cluster, owner_uid="uid", attempt=1, upload=old, config_maps=Sealed.of({}))
    settings.CODE_TOTAL_BYTES = new.size
    retention.enforce_retention()
    assert Upload.objects.count() == 2
    assert tidy() == {new.digest}
    assert JobCode.objects.get().upload is None


def test_an_upload_that_was_let_go_is_read_back_from_its_config_maps(cluster):
    kept = keep(cluster, "print(1)")
    parts = parts_of(kept, "default")
    Upload.objects.all().delete()
    keep_parts(ACCESS, cluster, "default", parts)
    assert parts_of(storage.find_upload(ACCESS, cluster, kept.digest), "default") == parts


def test_what_an_ignore_file_lists_is_named_and_not_stored(cluster):
    project = zipped({"main.py": "", ".gitignore": ".env", ".env": "KEY=hush"})
    kept = storage.upload(ACCESS, cluster, "default", [("a.zip", io.BytesIO(project))])
    storage.keep_in(ACCESS, cluster, "other", kept.digest)
    for stored in Upload.objects.all():
        [part] = parts_of(stored, "default")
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


def test_a_zip_with_too_long_a_list_of_files_is_refused_before_that_is_read(cluster):
    names = {f"node_modules/{number}{'x' * 60_000}": b"" for number in range(180)}
    upload = io.BytesIO(zipped({"main.py": b"", **names}))

    tracemalloc.start()
    with pytest.raises(Refused, match="list of files is past the limit of 60000 names or 10 MiB"):
        storage.upload(ACCESS, cluster, "default", [("project.zip", upload)])
    _now, highest = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert highest < 2 * 2**20


@pytest.mark.parametrize(("count", "is_too_many"), [(3000, False), (3001, True)])
def test_a_zips_names_are_counted_before_it_is_opened(monkeypatch, count, is_too_many):
    monkeypatch.setattr(zip_directory, "MAX_NAMES", 3000)
    upload = io.BytesIO(zipped({f"{number}.py": b"" for number in range(count)}))

    assert zip_directory.has_too_many_names(upload) is is_too_many


def test_only_uploads_of_many_files_wait_for_each_other(cluster):
    many = io.BytesIO(zipped({f"{number}.py": b"" for number in range(3000)}))

    def enter(file_count):
        with zip_directory.limiting_memory(file_count):
            return True

    with ThreadPoolExecutor(2) as threads, zip_directory.limiting_memory(1, [many]):
        large = threads.submit(enter, 3000)
        assert threads.submit(enter, 1).result(30)
        assert not large.done()

    assert storage.upload(ACCESS, cluster, "default", [("project.zip", many)]).file_count == 3000
