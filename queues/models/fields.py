from typing import Any

from django.db import models


def name_field(max_length: int = 255, **options: Any) -> "models.CharField[str, str]":
    """Compared and sorted byte for byte, whatever the database's locale."""
    return models.CharField(max_length=max_length, db_collation="C", **options)


def optional_name_field() -> "models.CharField[str | None, str | None]":
    return models.CharField(max_length=255, db_collation="C", null=True, blank=True)
