"""How far a hold has taken effect on its queues, in words."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from queues.models.engines import in_words
from queues.wording.figures import total
from queues.wording.parts import counted

if TYPE_CHECKING:
    from queues.reports.queue_state import QueueState

MOST_NAMED = 5


class _Fact(NamedTuple):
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


def _facts(queues: Sequence["QueueState"], stopped: bool) -> Iterator[_Fact]:
    """At least one, the most pressing first."""
    if awaited := {gate.worker.name: gate for q in queues for gate in q.unconfirmed}:
        everyone = len({gate.worker.name for queue in queues for gate in queue.gates})
        confirmed = f"{everyone - len(awaited):,} of {counted(everyone, 'worker')} confirmed"
        named = [
            name if gate.trusted else f"{name} ({'silent' if gate.silent else 'broken'})"
            for name, gate in awaited.items()
        ]
        more = f" and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
        yield _Fact(confirmed, f"{confirmed}; waiting for {', '.join(named[:MOST_NAMED])}{more}.")
    if missing := {engine for queue in queues for engine in queue.engines_without_gate}:
        connected = f"{in_words(missing, 'or')} gate connected"
        yield _Fact(f"no {connected}", f"No {connected}: work may go on.")
    if (running := total([queue.running for queue in queues])).at_least:
        yield _Fact(
            f"{running} running", f"{counted(running, 'job').capitalize()} still finishing."
        )
    elif stopped:
        yield _Fact("drained", "Drained: nothing is running.")
    elif not awaited and not missing:
        yield _Fact("confirming", "Confirming.")
