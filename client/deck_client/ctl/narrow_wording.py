"""Lays out the answers about tasks and groups."""

from deck_client.ctl import wording
from deck_client.ctl.deck import Answer, Deck
from deck_client.ctl.narrow import Narrow


def outcome(deck: Deck, narrow: Narrow, answer: Answer, heading: str = "Holds:") -> list[str]:
    said = [f"On {narrow.in_words(deck)}:", answer["message"]]
    return said + wording.holds(answer, heading) + warnings(answer)


def warnings(answer: Answer) -> list[str]:
    return [*filter(None, [answer["caveat"]]), *wording.unknown_name(answer)]


def limits(answer: Answer) -> list[str]:
    return [f"  {line}" for line in wording.table(list(answer["limits_in_words"].items()), left=2)]


def table(listing: Answer) -> list[str]:
    """The tasks and groups that have a pause or a limit. Empty if none has."""
    rows = [
        [
            f"{one['kind']} {one['visible_name']}",
            one["summary"],
            f"{one['running']:,}",
            f"{cap:,}" if (cap := one["limits"]["max_workers"]) else "-",
            wording.rate({"rate_limit": None} | one["limits"]) or "-",
        ]
        for one in listing["tasks_and_groups"]
    ]
    headings = ["TASK OR GROUP", "STATE", "RUNNING", "MAX WORKERS", "RATE"]
    return ["", *wording.table([headings, *rows], left=2)] if rows else []


def holds(listing: Answer) -> list[str]:
    """The holds that tasks and groups have of their own."""
    every = (hold for one in listing["tasks_and_groups"] for hold in one["holds"])
    return [wording.hold(hold) for hold in every if hold["scope"] != "namespace"]
