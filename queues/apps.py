from django.apps import AppConfig
from django.db.models.signals import post_migrate


class QueuesConfig(AppConfig):
    name = "queues"
    verbose_name = "Deck"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from queues import checks  # noqa: F401  Importing registers the checks.
        from queues.db import schema

        post_migrate.connect(schema.install, sender=self)
