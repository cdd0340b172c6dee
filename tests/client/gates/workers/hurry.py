"""Makes a worker's gate report often, since many tests wait for a report or a backlog."""

from deck_client.gate import gate

gate.REPORT_SECONDS = 0.5
