from typing import Any

from django.db import models


def name_field(max_length: int = 255, **options: Any) -> "models.CharField[str, str]":
    """Compared and sorted byte for byte, whatever the database's locale."""
    return models.CharField(max_length=max_length, db_collation="C", **options)


def optional_name_field(**options: Any) -> "models.CharField[str | None, str | None]":
    return models.CharField(max_length=255, db_collation="C", null=True, blank=True, **options)


def unbounded_name_field() -> "models.TextField[str, str]":
    """For the busiest tables. Entrances check a name's length once, not at each move of a job."""
    return models.TextField(db_collation="C")


def optional_unbounded_name_field(**options: Any) -> "models.TextField[str | None, str | None]":
    return models.TextField(db_collation="C", null=True, **options)


class PayloadField(models.TextField):
    """JSON as text: jsonb would refuse NUL, reorder keys and rewrite numbers."""


class ChosenTimeField(models.DateTimeField):
    """A time that a caller chose, or one counted from it. It may be beyond Python's range."""

    def select_format(self, compiler: Any, sql: str, params: Any) -> Any:
        if compiler.connection.vendor == "postgresql":
            sql = f"deck_readable({sql})"
        return sql, params

    def deconstruct(self) -> Any:
        """To migrations it is an ordinary column."""
        name, _, args, options = super().deconstruct()
        return name, "django.db.models.DateTimeField", args, options
