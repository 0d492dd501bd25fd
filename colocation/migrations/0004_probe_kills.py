from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("colocation", "0003_message_codes")]

    operations = [
        migrations.AlterField(
            model_name="eviction",
            name="cause",
            field=models.CharField(
                choices=[
                    ("killed", "Killed by SIGKILL: koordlet does so when a node runs short, but nothing shows who sent it"),
                    ("probe", "Killed by the kubelet, after it failed its liveness or startup probe"),
                    ("preempted", "Preempted by a pod of higher priority"),
                    ("asked", "Evicted on request, by the descheduler, a drain or koordlet"),
                    ("kubelet", "Evicted by the kubelet, for lack of memory or disk, or at a shutdown"),
                ],
                max_length=20,
                verbose_name="cause",
            ),
        ),
    ]
