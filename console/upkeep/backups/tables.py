"""The tables as they stand after some set of migrations, which need not be this release's last."""

from collections.abc import Collection
from typing import Any

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from console.core.command_errors import UpkeepError

# Leases and heartbeats belong to processes that will be gone. A session's key would sign the file's reader in,
# and a one-time link would work a second time.
LEFT_OUT = {"mirror.lease", "upkeep.process", "sessions.session", "accounts.signinlink"}
# Migrating fills these in.
_BUILT_IN = {"django_migrations", "django_content_type", "auth_permission"}

Migration = tuple[str, str]


def applied_migrations() -> list[str]:
    return sorted(f"{app}.{name}" for app, name in MigrationRecorder(connection).applied_migrations())


def targets(loader: MigrationLoader, migrations: Collection[str], whose: str) -> list[Migration]:
    """The last migration of each app among these."""
    applied = {(app, name) for app, _dot, name in (item.partition(".") for item in migrations)}
    if unknown := sorted(applied - loader.graph.nodes.keys()):
        raise UpkeepError(
            f"{whose} has the migration {'.'.join(unknown[0])}, which this release of Raydeck does not know. "
            "Use the release that made it, or a newer one."
        )
    return sorted(applied - {parent.key for key in applied for parent in loader.graph.node_map[key].parents})


def models_after(loader: MigrationLoader, last: list[Migration]) -> dict[str, type[models.Model]]:
    every = loader.project_state(last).apps.get_models(include_auto_created=True)
    return {model._meta.label_lower: model for model in every if model._meta.managed and not model._meta.proxy}


def columns(model: type[models.Model]) -> dict[str, "models.Field[Any, Any]"]:
    return {field.attname: field for field in model._meta.local_fields if field.concrete and not field.generated}


def own_tables() -> list[str]:
    """The console's tables, with those of a newer release, which would be in the way of the next upgrade."""
    prefixes = ("django_", *(f"{name.partition('.')[0]}_" for name in applied_migrations()))
    return [table for table in connection.introspection.table_names() if table.startswith(prefixes)]


def holds_data() -> bool:
    spared = _BUILT_IN | {label.replace(".", "_") for label in LEFT_OUT}
    with connection.cursor() as cursor:
        for table in set(own_tables()) - spared:
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone():
                return True
    return False
