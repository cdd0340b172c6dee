from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("queues", "0013_sign_on")]

    operations = [
        migrations.AddField("queue", "used_at", models.DateTimeField(db_default=Now())),
    ]
