from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate


class QueuesConfig(AppConfig):
    name = "queues"
    verbose_name = "Deck"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from queues import checks  # noqa: F401  Importing registers the checks.
        from queues.access import removals
        from queues.db import migrating, sqlite

        removals.connect()
        connection_created.connect(sqlite.add_collation)
        pre_migrate.connect(migrating.before_migrate, sender=self)
        post_migrate.connect(migrating.after_migrate, sender=self)
