from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "b9c0f05dcd1b61a9"

    dependencies = [("queues", "0014_many_queues")]
