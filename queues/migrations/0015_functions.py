from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "24dc85e6f161a9d4"

    dependencies = [("queues", "0014_many_queues")]
