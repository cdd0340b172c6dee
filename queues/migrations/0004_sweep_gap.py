from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("queues", "0003_repairs")]

    operations = [
        migrations.AddField("sweep", "gap_began_at", models.DateTimeField(null=True)),
        migrations.AddField("sweep", "gap_ended_at", models.DateTimeField(null=True)),
    ]
