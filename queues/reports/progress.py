"""How far a hold has taken effect on its queues, in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from queues.models.engines import in_words
from queues.wording.figures import Figure, total
from queues.wording.parts import counted

if TYPE_CHECKING:
    from queues.reports.queue_state import QueueState

MOST_NAMED = 5


class Fact(NamedTuple):
    brief: str
    sentence: str


def brief(queues: Sequence["QueueState"], stopped: bool) -> str:
    """The most pressing fact, to follow "Paused, " or "Pausing, "."""
    return next(_facts(queues, stopped)).brief


def sentences(queues: Sequence["QueueState"], stopped: bool) -> str:
    said = [fact.sentence for fact in _facts(queues, stopped)]
    if any(queue.gates for queue in queues):
        said.append("Deck speaks for gated workers only.")
    return " ".join(said)


def _facts(queues: Sequence["QueueState"], stopped: bool) -> Iterator[Fact]:
    """At least one, the most pressing first."""
    if awaited := {gate.worker.name: gate for q in queues for gate in q.unconfirmed}:
        everyone = len({gate.worker.name for queue in queues for gate in queue.gates})
        confirmed = f"{everyone - len(awaited):,} of {counted(everyone, 'worker')} confirmed"
        named = [
            name if gate.trusted else f"{name} ({'silent' if gate.silent else 'broken'})"
            for name, gate in awaited.items()
        ]
        more = f" and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
        yield Fact(confirmed, f"{confirmed}; waiting for {', '.join(named[:MOST_NAMED])}{more}.")
    if missing := {engine for queue in queues for engine in queue.engines_without_gate}:
        connected = f"{in_words(missing, 'or')} gate connected"
        yield Fact(f"no {connected}", f"No {connected}: work may go on.")
    running = total([queue.running for queue in queues])
    if running.at_least or stopped or not (awaited or missing):
        yield of_running(running, stopped)


def of_running(running: Figure, stopped: bool) -> Fact:
    if running.at_least:
        finishing = f"{counted(running, 'job').capitalize()} still finishing."
        return Fact(f"{running} running", finishing)
    if stopped:
        return Fact("drained", "Drained: nothing is running.")
    return Fact("confirming", "Confirming.")
