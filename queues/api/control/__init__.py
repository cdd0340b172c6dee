"""What operators' scripts and `deckctl` call."""
