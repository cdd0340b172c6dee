from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "91ffc009379e399a"

    dependencies = [("queues", "0014_many_queues")]
