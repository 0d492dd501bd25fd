from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

from console.sealed import Sealed


def clear_params(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """They held Secrets' values and whole uploads. Nothing recorded what their targets were like, so none is retried."""
    ended = apps.get_model('operations', 'Operation').objects.exclude(state__in=['queued', 'running'])
    if ended.exists():
        ended.update(params=Sealed.of({}))


class Migration(migrations.Migration):

    dependencies = [
        ('operations', '0001_initial'),
    ]

    # Before the new columns, for which SQLite copies the whole table.
    operations = [
        migrations.RunPython(clear_params, migrations.RunPython.noop),
    ]
