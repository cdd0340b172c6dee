"""The limits of a queue. The checks, API, forms, pages, audit and admin derive from `LIMITS`.

A new limit needs its entry there, a field on `Queue`, the SQL that enforces it, and an option
in `deckctl limits`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from queues import conf, durations
from queues.errors import Invalid
from queues.models.engines import STORED, Engine, in_words, joined

MOST_ATTEMPTS = 1000
TRIAL_SUCCESSES = 3

# By field. As a change, a missing field is left alone and None restores the default.
ByField = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A limit that is a whole number."""

    name: str  # Of its field, on `Queue` and in the API.
    label: str
    help: str
    least: int = 1
    most: int
    default: Callable[[], int] | None = None
    when_unset: str = "the default"
    # For the review step. A template controls/effects/NAME.html can say it in the queue's numbers.
    effect: str = ""
    note: str = ""  # Follows its value on the queue's page, where that alone would mislead.
    throttles: bool = False  # It slows the queue, so a resume offers it, and 0 would be a pause.
    enforced_by: frozenset[Engine] = STORED

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def range(self) -> str:
        return f"{self.least:,} to {self.most:,}"

    @property
    def default_in_words(self) -> str:
        if self.default is None:
            return self.when_unset
        return f"{self.in_words({self.name: self.default()})} (default)"

    def check(self, changes: ByField) -> None:
        value = changes.get(self.name)
        if value == 0 and self.throttles:
            advice = "To stop the work use Pause; for no limit, clear it."
            raise Invalid(self.name, f"{self.label} cannot be 0. {advice}")
        if value is not None and not self.least <= value <= self.most:
            raise Invalid(self.name, f"{self.label} must be from {self.range}.")

    def after(self, old: ByField, changes: ByField) -> dict[str, Any]:
        """Its fields, once the changes are made."""
        return {field: changes.get(field, old[field]) for field in self.fields}

    def in_words(self, values: ByField) -> str:
        return self.when_unset if values[self.name] is None else self._amount(values)

    def _amount(self, values: ByField) -> str:
        return f"{values[self.name]:,}"


@dataclass(frozen=True, kw_only=True)
class Duration(Limit):
    """A limit in seconds, which people type and read as `1h 30m`."""

    @property
    def range(self) -> str:
        return f"{durations.exact(self.least)} to {durations.exact(self.most)}"

    def _amount(self, values: ByField) -> str:
        return durations.exact(values[self.name])


@dataclass(frozen=True, kw_only=True)
class Rate(Limit):
    """A number per second, minute or hour."""

    period: str  # The field that has the period's seconds.

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.name, self.period)

    def check(self, changes: ByField) -> None:
        super().check(changes)
        if changes.get(self.period) not in (None, *durations.RATE_PERIODS):
            raise Invalid(self.period, "The rate period is 1, 60 or 3600 seconds.")

    def after(self, old: ByField, changes: ByField) -> dict[str, Any]:
        new = super().after(old, changes)
        if new[self.name] is None:
            if changes.get(self.period) and self.name not in changes:
                raise Invalid(self.name, "A rate period needs a rate limit.")
            new[self.period] = None
        elif new[self.period] is None:
            raise Invalid(self.period, "Say whether the rate is per second, minute or hour.")
        return new

    def _amount(self, values: ByField) -> str:
        return f"{values[self.name]:,} per {durations.RATE_PERIODS[values[self.period]]}"


@dataclass(frozen=True, kw_only=True)
class Breaker(Limit):
    """A number of failures in a row, and the cool-down for which they pause their target."""

    cool_down: str  # The field that has its seconds.
    usual_cool_down: int = durations.MINUTE
    longest_cool_down: int = durations.HOUR

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.name, self.cool_down)

    def check(self, changes: ByField) -> None:
        super().check(changes)
        seconds = changes.get(self.cool_down)
        if seconds is not None and not 1 <= seconds <= self.longest_cool_down:
            longest = durations.exact(self.longest_cool_down)
            raise Invalid(self.cool_down, f"The cool-down must be from 1s to {longest}.")

    def after(self, old: ByField, changes: ByField) -> dict[str, Any]:
        new = super().after(old, changes)
        if new[self.name] is not None:
            return new | {self.cool_down: new[self.cool_down] or self.usual_cool_down}
        if changes.get(self.cool_down) and self.name not in changes:
            raise Invalid(self.name, "A cool-down needs a breaker: say after how many failures.")
        return dict.fromkeys(self.fields)

    def _amount(self, values: ByField) -> str:
        failures, cool_down = values[self.name], durations.exact(values[self.cool_down])
        run = "1 failure" if failures == 1 else f"{failures:,} failures in a row"
        return f"{cool_down} pause after {run}"


LIMITS = (
    MAX_WORKERS := Limit(
        name="max_workers",
        label="Max workers",
        help="Jobs at once, across all workers.",
        most=1_000_000,
        when_unset="no cap",
        throttles=True,
        enforced_by=STORED | {Engine.CELERY, Engine.RQ},
    ),
    RATE_LIMIT := Rate(
        name="rate_limit",
        period="rate_period_seconds",
        label="Rate limit",
        help="Starts, evenly spaced.",
        most=1_000_000,
        when_unset="none",
        throttles=True,
        enforced_by=frozenset(Engine),
    ),
    Duration(
        name="zombie_timeout_seconds",
        label="Zombie timeout",
        help="How long a running job's worker may be silent.",
        least=conf.SHORTEST_ZOMBIE_TIMEOUT,
        most=conf.LONGEST_ZOMBIE_TIMEOUT,
        default=conf.zombie_timeout,
        enforced_by=STORED | {Engine.CELERY, Engine.RQ},  # There, a share lapses after it.
    ),
    Limit(
        name="max_attempts",
        label="Max attempts",
        help="Unless the task sets its own.",
        most=MOST_ATTEMPTS,
        default=lambda: 1,
        effect="Max attempts applies from the next failure. "
        "Jobs that have already failed stay failed, and a task that sets its own keeps that.",
        note="unless the task sets its own",
    ),
    BREAKER := Breaker(
        name="breaker",
        cool_down="breaker_cool_down_seconds",
        label="Breaker",
        help="Pause a task once this many of its jobs fail in a row.",
        most=1000,
        when_unset="off",
        enforced_by=STORED | {Engine.CELERY, Engine.RQ},
    ),
)
THROTTLES = tuple(limit for limit in LIMITS if limit.throttles)
# Those that an operator may set on a task and on a group. Each also has a field on `NarrowLimit`.
NARROW_LIMITS: Mapping[str, tuple[Limit, ...]] = {
    "task": (MAX_WORKERS, RATE_LIMIT),
    "group": (replace(MAX_WORKERS, when_unset="each job's own"),),
}


def fields_of(limits: Iterable[Limit]) -> tuple[str, ...]:
    return tuple(field for limit in limits for field in limit.fields)


LIMIT_FIELDS = fields_of(LIMITS)
# The active flag is a hold and no limit, but it is stored and changed with them.
FIELDS = (*LIMIT_FIELDS, "active")
DEFAULTS: ByField = {**dict.fromkeys(LIMIT_FIELDS), "active": True}


class Line(NamedTuple):
    """One limit, as a list of a queue's limits shows it."""

    label: str
    text: str
    is_set: bool
    note: str


class LimitValues(SimpleNamespace):
    """A queue's `FIELDS`, as attributes. A page may show a thousand, and models are slow."""

    def by_field(self) -> dict[str, Any]:
        return dict(vars(self))

    def replace(self, changes: ByField) -> Self:
        return type(self)(**{**vars(self), **changes})

    def line(self, limit: Limit) -> Line:
        if getattr(self, limit.name) is not None:
            return Line(limit.label, limit.in_words(vars(self)), True, limit.note)
        return Line(limit.label, limit.default_in_words.capitalize(), False, limit.note)


def enforced_on(engines: Collection[Engine]) -> list[Limit]:
    """The limits that Deck enforces on a queue that these engines use. All, until one does."""
    return [limit for limit in LIMITS if not engines or not limit.enforced_by.isdisjoint(engines)]


def caveat(engines: Collection[Engine]) -> str:
    """Which limits do not reach which of a queue's engines. Empty if all reach all."""
    beyond: dict[str, list[str]] = {}
    for limit in LIMITS:
        if others := in_words(set(engines) - limit.enforced_by, "or"):
            beyond.setdefault(others, []).append(limit.label.lower())
    return " ".join(
        f"Deck cannot enforce {joined(labels, 'or')} in {others}."
        for others, labels in beyond.items()
    )
