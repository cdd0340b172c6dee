from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("queues", "0010_narrow_holds")]
