"""Whether the database and Redis answer, and waiting for the database: processes start in no set order."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

import redis
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from redis.backoff import NoBackoff
from redis.retry import Retry

from console.core.command_errors import LaunchError

logger = logging.getLogger(__name__)

HOW_TO_GET_ONE = "`raydeck up` or `raydeck prepare` makes one. If there should be one already, check RAYDECK_DATA_DIR."


def missing_file() -> Path | None:
    """SQLite's file, if it is not there. Connecting would make an empty one."""
    file = Path(connection.settings_dict["NAME"])
    return file if connection.vendor == "sqlite" and not os.path.exists(file) else None  # noqa: PTH110 (never raises)


def wait_until_reachable(seconds: int) -> None:
    _wait(connection.ensure_connection, seconds)


def wait_until_migrated(seconds: int) -> None:
    _wait(_why_not_migrated, seconds)


def _why_not_migrated() -> str | None:
    executor = MigrationExecutor(connection)
    pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return "it lacks migrations, which `raydeck prepare` applies" if pending else None


def _wait(why_not: Callable[[], str | None], seconds: int) -> None:
    deadline, said = time.monotonic() + seconds, ""
    while reason := _ask(why_not):
        if time.monotonic() >= deadline:
            raise LaunchError(f"The database is not ready: {reason}.")
        if reason != said:
            logger.warning("Waiting for the database: %s.", said := reason)
        time.sleep(2)


def _ask(why_not: Callable[[], str | None]) -> str | None:
    try:
        return why_not()
    except OperationalError as error:
        return " ".join(str(error).split()).rstrip(".?")
    finally:
        connection.close()


def why_redis_unreachable(url: str) -> str | None:
    try:
        with redis.Redis.from_url(
            url, socket_connect_timeout=3, socket_timeout=3, retry=Retry(NoBackoff(), 0)
        ) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return str(error).rstrip(".")
    return None
