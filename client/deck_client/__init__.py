"""Deck's client: `deckctl` and the gates. Nothing is imported here, to keep `deckctl` quick."""
