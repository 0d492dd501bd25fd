import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('operations', '0003_retryable'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='logline',
                name='text',
                field=console.core.messages.MessageField(),
            ),
            migrations.AlterField(
                model_name='operation',
                name='message',
                field=console.core.messages.MessageField(blank=True, verbose_name='message'),
            ),
            migrations.AlterField(
                model_name='operation',
                name='title',
                field=console.core.messages.MessageField(verbose_name='title'),
            ),
        ]),
    ]
