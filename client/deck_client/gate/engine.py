"""What an engine owes the gate."""

from typing import NamedTuple, Protocol


class Status(NamedTuple):
    # Nothing more from the queue can start until the engine next finds `Gate.held` false.
    stopped: bool
    running: int
    partitions: dict[str, list[str]] | None = None
    # While the queue is limited, nothing from it can begin without a fresh `Throttle.start`.
    throttled: bool = True


class Engine(Protocol):
    """An engine asks `Gate.held` in its own loop; the gate's threads call these methods.

    One ordering makes a confirmation true without a lock. The engine gives up `stopped` and
    *then* asks whether the queue is held; the gate learns of a hold and *then* reads `stopped`.
    So either the engine sees the hold, or the gate sees that work may still start.

    An engine does its own part of a pause inside `Gate.faults.noted`, and keeps whatever it has
    taken from the broker until the broker has it back.
    """

    def queues(self) -> list[str]:
        """The queues that this worker serves now. Must not block."""

    def status(self, queue: str) -> Status:
        """Must not block."""

    def backlog(self, queue: str) -> int | None:
        """Ask the broker how much is waiting; None if that is unknown. May block or raise."""
