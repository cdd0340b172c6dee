from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "9c855b39282a0007"

    dependencies = [("queues", "0014_many_queues")]
