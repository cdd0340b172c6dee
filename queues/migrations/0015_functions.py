from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "e463b880dd9704f6"

    dependencies = [("queues", "0014_many_queues")]
