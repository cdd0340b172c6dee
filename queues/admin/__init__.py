"""Deck in the Django admin. Importing a module registers its models."""

from queues.admin import audit, groups, queues, tokens

__all__ = ["audit", "groups", "queues", "tokens"]
