from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("queues", "0013_sign_on")]
