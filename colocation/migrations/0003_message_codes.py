import console.core.messages
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('colocation', '0002_allowed_priority_classes'),
    ]

    # The columns stay as they are, and SQLite would copy the table for each.
    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[
            migrations.AlterField(
                model_name='profiling',
                name='problem',
                field=console.core.messages.MessageField(blank=True, verbose_name='problem'),
            ),
        ]),
    ]
