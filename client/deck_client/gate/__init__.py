"""The gate that all engines share: it watches Deck's holds, confirms them and reports."""

from deck_client.gate.engine import Engine, Status
from deck_client.gate.gate import Gate
from deck_client.gate.switch import NoGate, switched_off
from deck_client.gate.throttle import MAX_WORKERS, RATE_LIMIT, Throttle

__all__ = [
    "MAX_WORKERS",
    "RATE_LIMIT",
    "Engine",
    "Gate",
    "NoGate",
    "Status",
    "Throttle",
    "switched_off",
]
