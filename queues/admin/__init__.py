"""Deck in the Django admin. Importing a module registers its models."""

from queues.admin import audit, queues, tokens

__all__ = ["audit", "queues", "tokens"]
