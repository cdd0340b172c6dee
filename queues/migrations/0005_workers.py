from django.db import migrations, models


class Migration(migrations.Migration):
    functions_checksum = "1e3f88cecd1b353f"

    dependencies = [("queues", "0004_people")]

    operations = [
        migrations.AddField("worker", "shutdown_at", models.DateTimeField(null=True)),
    ]
