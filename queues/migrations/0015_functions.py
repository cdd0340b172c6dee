from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "2c707a96b7a08e6c"

    dependencies = [("queues", "0014_many_queues")]
