from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("operations", "0008_across_clusters")]

    operations = [
        migrations.AddField(
            model_name="operation", name="is_transfer", field=models.BooleanField(default=False, editable=False)
        ),
    ]
