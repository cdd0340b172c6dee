from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "f317884d0ad3a2a9"

    dependencies = [("queues", "0014_many_queues")]
