from django.apps.registry import Apps
from django.db import migrations


def unsettle_open_runs(apps: Apps, schema_editor: object) -> None:
    """Runs that were once taken for deleted, and whose logs have not been saved since."""
    apps.get_model("history", "JobRun").objects.filter(ended_at=None, settled=True).update(settled=False)


class Migration(migrations.Migration):
    dependencies = [("history", "0001_initial")]

    operations = [migrations.RunPython(unsettle_open_runs, migrations.RunPython.noop)]
