"""The gate that all engines share: it watches Deck's holds, confirms them and reports."""

from deck_client.gate.engine import Engine, Status
from deck_client.gate.gate import Gate
from deck_client.gate.switch import NoGate, switched_off

__all__ = ["Engine", "Gate", "NoGate", "Status", "switched_off"]
