"""Runs a real Deck under faults, then checks its guarantees from outside. See docs/faults.md."""
