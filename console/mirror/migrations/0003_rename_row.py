from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [("mirror", "0002_list_orders")]

    operations = [migrations.RenameModel("Row", "MirroredObject")]
