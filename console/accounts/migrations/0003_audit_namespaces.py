import re
from typing import Any

from django.db import migrations

TARGET_NAMESPACE = re.compile(r"(?:Namespace|[A-Z]+ \S*?/clusters/[^/]+/namespaces)/([^/]+)")


def fill_in_namespaces(apps: Any, schema_editor: Any) -> None:
    records = apps.get_model("accounts", "AuditRecord").objects.filter(namespace="", target__icontains="namespace")
    for pk, target in list(records.values_list("pk", "target")):
        if named := TARGET_NAMESPACE.match(target):
            records.filter(pk=pk).update(namespace=named[1][:63])


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_name_rules")]

    operations = [migrations.RunPython(fill_in_namespaces, migrations.RunPython.noop)]
