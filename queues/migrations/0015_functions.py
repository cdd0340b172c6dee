from django.db import migrations


class Migration(migrations.Migration):
    functions_checksum = "669e332f83e3265d"

    dependencies = [("queues", "0014_many_queues")]
