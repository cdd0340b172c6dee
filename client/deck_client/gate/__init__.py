"""The gate that all engines share: it watches Deck's holds, confirms them and reports."""

from deck_client.gate.engine import Engine, Status
from deck_client.gate.gate import Gate

__all__ = ["Engine", "Gate", "Status"]
