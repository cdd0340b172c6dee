"""Lets a project whose tests use SQLite keep Deck installed. Deck itself does not work there.

Its tables must exist all the same: signing in reads one, and deleting a user looks in several.
"""

from typing import Any

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import ProjectState

from queues.db.version import VERSION


def add_collation(connection: Any, **kwargs: Any) -> None:
    """The one that Deck's columns name."""
    if connection.vendor == "sqlite":
        connection.connection.create_collation(
            "C", lambda one, other: (one > other) - (one < other)
        )


class TablesOnly(migrations.SeparateDatabaseAndState):
    """The migrations' own steps are PostgreSQL's. The newest makes the tables as they now are."""

    def __init__(self, migration: migrations.Migration) -> None:
        super().__init__(state_operations=migration.operations)
        self.is_newest = int(migration.name[:4]) == VERSION

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        if self.is_newest:
            self.database_backwards(app_label, schema_editor, to_state, from_state)
            for model in to_state.apps.get_app_config(app_label).get_models():
                if self.allow_migrate_model(schema_editor.connection.alias, model):
                    schema_editor.create_model(model)

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        """Also clears the way in a database that was kept from an older Deck."""
        tables = schema_editor.connection.introspection.table_names()
        for model in from_state.apps.get_app_config(app_label).get_models():
            if model._meta.db_table in tables:
                schema_editor.delete_model(model)
