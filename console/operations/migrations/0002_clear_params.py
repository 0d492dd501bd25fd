from django.db import migrations

from console.sealed import Sealed


def clear_params(apps, schema_editor):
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
