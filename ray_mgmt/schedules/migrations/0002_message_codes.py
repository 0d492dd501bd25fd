import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('schedules', '0001_initial'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='schedule',
                name='problem',
                field=console.core.messages.MessageField(blank=True),
            ),
            migrations.AlterField(
                model_name='tick',
                name='message',
                field=console.core.messages.MessageField(blank=True),
            ),
        ]),
    ]
