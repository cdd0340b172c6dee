from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("queues", "0012_breaker"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="GroupBinding",
            fields=[
                (
                    "group",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="auth.group",
                    ),
                ),
                ("namespaces", models.JSONField(blank=True, default=list)),
            ],
            options={
                "db_table": "deck_group_binding",
                "default_permissions": (),
                "verbose_name": "group role",
            },
        ),
        migrations.CreateModel(
            name="Identity",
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
                ("issuer", models.CharField(db_collation="C", max_length=255)),
                ("subject", models.CharField(db_collation="C", max_length=255)),
            ],
            options={
                "db_table": "deck_identity",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("issuer", "subject"), name="deck_identity_key")
                ],
            },
        ),
    ]
