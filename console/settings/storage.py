"""The database and Redis, which are all that the processes share. Errors omit URLs, which may hold passwords."""

from typing import Any
from urllib.parse import urlsplit

import environ
from redis.connection import parse_url

from console.core import environment, keys, paths

# Four processes write to one file: take the write lock up front and wait for it, rather than fail.
_SQLITE = {
    "ENGINE": "console.database.sqlite",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    },
}
# Left to itself, libpq waits for minutes on a server that has vanished, as in a failover.
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "application_name": "raydeck",
}
_ENCODED = "with any of @ : / ? # in the password percent-encoded"


def database_at(url: str) -> dict[str, Any]:
    if not url:
        return _SQLITE | {"NAME": paths.data_dir() / "raydeck.sqlite3"}
    if url.startswith("sqlite:////"):
        return _SQLITE | {"NAME": environ.Env.db_url_config(url)["NAME"]}
    try:
        config: dict[str, Any] = environ.Env.db_url_config(url) if _is_postgresql(url) else {}
    except ValueError:
        config = {}
    if not config.get("NAME"):
        environment.refuse(
            "DATABASE_URL", f"must be sqlite:////path/to/file, or postgresql://user:password@host/database {_ENCODED}"
        )
    return config | {
        "ENGINE": "console.database.postgresql",
        "OPTIONS": _POSTGRESQL_OPTIONS | config.get("OPTIONS", {}),
    }


def _is_postgresql(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in {"postgres", "postgresql"} and "@" not in parts.path + parts.fragment


def _redis_at(url: str) -> str:
    try:
        parts = parse_url(url)  # type: ignore[no-untyped-call]  # untyped in the library
    except ValueError:
        parts = {}
    if not (parts.get("host") or parts.get("path")):
        environment.refuse("REDIS_URL", f"must be unix:///path/to/socket, or redis[s]://:password@host/0 {_ENCODED}")
    return url


# Keys are read when they are needed, but a bad one must stop the start.
keys.given()
if 0 < len(environment.secret("SECRET_KEY")) < 32:
    environment.refuse("SECRET_KEY", "must have 32 characters or more; `openssl rand -hex 32` makes one")

DATA_DIR = paths.data_dir()
CACHE_DIR = paths.cache_dir()
# Connecting costs more than most requests' queries together.
DATABASES = {
    "default": database_at(environment.secret("DATABASE_URL")) | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
}
REDIS_URL = _redis_at(url) if (url := environment.secret("REDIS_URL")) else f"unix://{paths.redis_socket()}"

CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}}
# The pub/sub layer survives idle sockets and a restart of Redis; the core layer does neither.
CHANNEL_LAYERS: dict[str, Any] = {
    "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
}
