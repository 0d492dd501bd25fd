import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('clusters', '0002_removal_and_former_names'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='cluster',
                name='problem',
                field=console.core.messages.MessageField(blank=True, verbose_name='problem'),
            ),
        ]),
    ]
