"""How a sign-in at the provider can end."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    """What the provider vouches for."""

    subject: str
    name: str
    groups: frozenset[str]


class Failure(Exception):
    """Its message is for the log, and its `explanation` for the person."""

    status: int
    title: str
    explanation: str


class Unreachable(Failure):
    status = 503
    title = "Single sign-on is unavailable"
    explanation = (
        "Deck got no usable answer from your company's sign-in provider. People who are signed in "
        "already, API tokens and workers are not affected."
    )


class Untrusted(Failure):
    status = 502
    title = "Single sign-on failed"
    explanation = (
        "The provider refused Deck's request, or its answer did not pass Deck's checks. If this "
        "happens again, the settings of Deck and the provider may not agree."
    )


class Declined(Failure):
    status = 403
    title = "The provider did not sign you in"
    explanation = "You cancelled, or your company's sign-in provider does not let you use Deck."


class Stale(Failure):
    status = 400
    title = "This sign-in has expired"
    explanation = "It was used already, took over an hour, or began in another browser."


class NoAccess(Failure):
    status = 403
    title = "You have no access to Deck"
    explanation = (
        "You signed in at the provider, but none of your groups there has a role in Deck. Ask to "
        "be added to one."
    )


class Deactivated(NoAccess):
    explanation = "Your account in Deck is deactivated."
