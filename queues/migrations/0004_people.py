from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    functions_checksum = "f62146595b9ee777"

    dependencies = [
        ("queues", "0003_check_live_states"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField("delivery", "wrong_address_since", models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("removals", models.IntegerField(db_default=0)),
                ("made_staff", models.BooleanField(db_default=False)),
            ],
            options={"db_table": "deck_person", "default_permissions": ()},
        ),
    ]
