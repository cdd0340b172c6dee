"""Sentences that the pages, the API, `deckctl` and the webhook all show."""
