from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "dac2dac2f48519e7"

    dependencies = [("queues", "0014_many_queues")]
