"""How far a queue's cap and rate limit have taken effect on its gated workers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from queues import names
from queues.limits import THROTTLES, Limit, LimitValues
from queues.models import Engine
from queues.models.engines import in_words
from queues.reports.gates import Gate
from queues.wording.parts import counted, some_of


class Share(NamedTuple):
    """As in `queues.models.Share`."""

    counted: bool
    taken: int


@dataclass(frozen=True)
class LimitProgress:
    limits: list[Limit]  # Those that are set, and that one of its gated engines can enforce.
    not_in_force: list[Limit]
    gates: list[Gate]  # Those that they apply to.
    not_enforcing: list[Gate]
    unconfirmed: list[Gate]  # They enforce them, but have yet to say that they keep to these.
    without_gate: list[Engine]
    kept: dict[str, int]  # How much of the cap each silent or forgotten worker still has.

    @property
    def in_force(self) -> bool:
        return not self.not_in_force

    @property
    def brief(self) -> str:
        confirmed = len(self.gates) - len(self.not_enforcing) - len(self.unconfirmed)
        return f"{confirmed:,} of {counted(len(self.gates), 'worker')} confirmed"

    @property
    def message(self) -> str:
        subject = " and the ".join(limit.label.lower() for limit in self.not_in_force)
        said = [f"In force: {self.brief}." if self.in_force else f"Not in force: {subject}."]
        if self.not_enforcing:
            said.append(enforcing_none(self.not_enforcing))
        if self.unconfirmed:
            said.append(f"Waiting for {_named(self.unconfirmed)} to confirm.")
        if self.without_gate:
            said.append(f"No {in_words(self.without_gate, 'or')} gate is connected.")
        if slots := sum(self.kept.values()):
            said.append(
                f"{counted(slots, 'slot')} of the cap {'is' if slots == 1 else 'are'} kept for "
                f"{some_of(list(map(names.visible, self.kept)))} until the zombie timeout."
            )
        return " ".join(said)


def limit_progress(
    values: LimitValues,
    gates: Sequence[Gate],
    without_gate: Collection[Engine],
    shares: Mapping[str, Share],
) -> LimitProgress | None:
    """None where no gated engine has a limit to keep to."""
    engines = {*without_gate, *(gate.worker.engine for gate in gates)}
    limits = [
        limit
        for limit in THROTTLES
        if getattr(values, limit.name) is not None and not limit.enforced_by.isdisjoint(engines)
    ]
    if not limits:
        return None
    covered = {engine for limit in limits for engine in limit.enforced_by}
    gates = [gate for gate in gates if gate.worker.engine in covered]
    in_touch = {gate.worker.name for gate in gates if not gate.silent}
    return LimitProgress(
        limits,
        [limit for limit in limits if not _in_force(limit, gates, without_gate)],
        gates,
        not_enforcing=[gate for gate in gates if gate.ignores(limits)],
        unconfirmed=[g for g in gates if not g.ignores(limits) and not g.confirmed_limits],
        without_gate=[engine for engine in without_gate if engine in covered],
        kept={
            name: one.taken
            for name, one in sorted(shares.items())
            if one.taken and name not in in_touch
        },
    )


def _in_force(limit: Limit, gates: Sequence[Gate], without_gate: Collection[Engine]) -> bool:
    return limit.enforced_by.isdisjoint(without_gate) and all(
        gate.confirmed_limits and not gate.ignores([limit])
        for gate in gates
        if gate.worker.engine in limit.enforced_by
    )


def enforcing_none(gates: Sequence[Gate]) -> str:
    subject, its = ("does", "its gate") if len(gates) == 1 else ("do", "their gates")
    return f"{_named(gates)} {subject} not enforce limits: upgrade {its}."


def _named(gates: Sequence[Gate]) -> str:
    return some_of([names.visible(gate.worker.name) for gate in gates])
