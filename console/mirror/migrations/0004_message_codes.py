import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('mirror', '0003_rename_row'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='sync',
                name='message',
                field=console.core.messages.MessageField(blank=True, verbose_name='message'),
            ),
        ]),
    ]
