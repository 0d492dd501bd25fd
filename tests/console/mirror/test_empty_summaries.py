"""The store keeps an object that it cannot read as a row with no summary and a bare body."""

import traceback

import pytest

from console.mirror.models import MirroredObject
from console.mirror.registry import WATCHED
from console.mirror.store import unreadable
from tests.console.accounts.routes.walking import Caller, readable_paths
from tests.console.accounts.routes.world import FullWorld

pytestmark = pytest.mark.slow


def test_no_page_or_route_fails_on_unreadable_objects(db):
    world, failures = FullWorld(), []
    for row in MirroredObject.objects.all():
        bare = unreadable(WATCHED[row.kind].kind, {"name": row.name, "namespace": row.namespace})
        MirroredObject.objects.filter(pk=row.pk).update(summary=bare.summary, body=bare.body, status=bare.status)
    caller = Caller("admin", world.tokens["admin"])
    paths = [path for path in readable_paths(world) if path != "/api/v1/schema/"]

    for path in paths:
        try:
            if caller.request("GET", path).status_code == 500:
                failures.append(f"{path} answers 500")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            failures.append(f"{path}: {error!r} at {place.filename}:{place.lineno}")

    assert len(paths) > 200
    assert not failures, "\n".join(failures)
