"""Settings for tests that run inside the pytest process. Tests of the running console use the real ones."""

import atexit
import gc
import os
import shutil
import tempfile

# As in the console's own processes. At the usual threshold, collecting takes a fifth of a run.
gc.set_threshold(50_000)

os.environ["RAYDECK_DATA_DIR"] = tempfile.mkdtemp(prefix="raydeck-tests-")
atexit.register(shutil.rmtree, os.environ["RAYDECK_DATA_DIR"], ignore_errors=True)
# The developer's own could point at real data.
for name in ("DATABASE_URL", "REDIS_URL", "ENCRYPTION_KEYS"):
    os.environ[f"RAYDECK_{name}"] = os.environ[f"RAYDECK_{name}_FILE"] = ""

from console.settings import *  # noqa: E402, F403
from console.settings import DATA_DIR, DATABASES  # noqa: E402

# A file, so that the threads of heartbeats and watches see the same database.
DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
# Nothing in it has to outlive a power cut, and on a busy disk one fsync can take seconds.
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
CELERY_BROKER_URL = "memory://"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Each test client would otherwise list every static file before its first request.
SERVESTATIC_USE_FINDERS = False
SERVESTATIC_USE_STATIC_ROOT = False
