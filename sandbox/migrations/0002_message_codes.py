import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('sandbox', '0001_initial'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='build',
                name='message',
                field=console.core.messages.MessageField(blank=True, verbose_name='message'),
            ),
            migrations.AlterField(
                model_name='sandbox',
                name='message',
                field=console.core.messages.MessageField(blank=True, verbose_name='message'),
            ),
        ]),
    ]
