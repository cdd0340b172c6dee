"""Finds which of many waiting requests have reason to run again, in a few queries for all."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from queues.access.tokens import live_token_ids
from queues.api.longpoll.waits import Poll, Topic, Wait, Watch
from queues.db.queries import rows, to_json
from queues.dispatch import gates, holds, shares, wakeups
from queues.models import Engine

# Polls that have an answer whatever is in the queue: the build is draining, the worker is gone, or
# an earlier copy of the request, on a connection that broke unnoticed, has won a lease.
DECIDED = """
    SELECT place FROM json_to_recordset(%s)
        poll (place integer, namespace text, queue text, worker text, build text, request_id text)
    WHERE EXISTS (
        SELECT FROM deck_build_drain d
        WHERE (d.namespace, d.queue, d.build) = (poll.namespace, poll.queue, poll.build)
    ) OR NOT EXISTS (
        SELECT FROM deck_worker w
        WHERE (w.namespace, w.name) = (poll.namespace, poll.worker) AND w.gone_at IS NULL
    ) OR EXISTS (
        SELECT FROM deck_leases(poll.namespace, poll.queue, poll.worker, poll.request_id)
        WHERE poll.request_id IS NOT NULL
    )
"""
DRAINS = "SELECT namespace, queue, build FROM deck_build_drain"
# Each check reads the jobs that it counts, even in a paused queue. So it counts one for each poll,
# and at most so many more to fill batches. Any polls left over are checked as each claim ends.
MOST_FOR_BATCHES = 500


@dataclass
class Findings:
    ready: set[int] = field(default_factory=set)  # Places in the list of waits.
    changes_in: dict[Topic, float] = field(default_factory=dict)


def check(waits: Sequence[Wait], claiming: Mapping[Topic, int], *, thorough: bool) -> Findings:
    """`waits` are oldest first. `claiming` counts the jobs that woken polls may be taking.

    Only a `thorough` check reads registrations and request ids, which costs rows for each poll.
    """
    live = live_token_ids({wait.token_id for wait in waits})
    found = Findings({place for place, wait in enumerate(waits) if wait.token_id not in live})
    wanted = {place: wait.until for place, wait in enumerate(waits) if place not in found.ready}
    if watches := {place: one for place, one in wanted.items() if isinstance(one, Watch)}:
        found.ready |= _changed(watches)
    if polls := {place: one for place, one in wanted.items() if isinstance(one, Poll)}:
        found.ready |= _decided(polls) if thorough else _draining(polls)
        _match_to_jobs(
            {p: one for p, one in polls.items() if p not in found.ready}, claiming, found
        )
    return found


def _changed(watches: dict[int, Watch]) -> set[int]:
    namespaces = {watch.namespace for watch in watches.values()}
    queues = {queue for watch in watches.values() for queue in watch.queues}
    by_namespace = defaultdict(list)
    for hold in holds.read(namespaces, queues, ahead=gates.WINDOWS_AHEAD)[1]:
        by_namespace[hold.namespace].append(hold)
    stale = {
        watch
        for watch in set(watches.values())
        if gates.version(by_namespace[watch.namespace], watch.queues) != watch.version
    }
    news = shares.with_news({(one.namespace, one.worker) for one in watches.values() if one.worker})
    return {
        place
        for place, watch in watches.items()
        if watch in stale or (watch.namespace, watch.worker) in news
    }


def _decided(polls: dict[int, Poll]) -> set[int]:
    listed = [{**vars(poll), "tasks": None, "place": place} for place, poll in polls.items()]
    return {place for (place,) in rows(DECIDED, [to_json(listed)])}


def _draining(polls: dict[int, Poll]) -> set[int]:
    drains = set(rows(DRAINS))
    return {place for place, p in polls.items() if (p.namespace, p.queue, p.build) in drains}


def _match_to_jobs(polls: dict[int, Poll], claiming: Mapping[Topic, int], found: Findings) -> None:
    """Wake just enough polls to take the jobs that claims would get, the longest waiting first."""
    groups = defaultdict(list)
    for place, poll in polls.items():
        groups[poll.namespace, poll.queue, poll.tasks].append(place)
    taken = Counter(claiming)
    wants: list[wakeups.Want] = [
        {
            "namespace": namespace,
            "queue": queue,
            "engine": Engine.HTTP,
            "tasks": tasks,
            "most": taken[namespace, queue]
            + min(sum(polls[place].most for place in places), len(places) + MOST_FOR_BATCHES),
        }
        for (namespace, queue, tasks), places in groups.items()
    ]
    for (key, places), ready in zip(groups.items(), wakeups.readiness(wants), strict=True):
        topic = key[:2]
        for place in places:
            if taken[topic] >= ready.jobs:
                break
            found.ready.add(place)
            taken[topic] = min(taken[topic] + polls[place].most, ready.jobs)
        if ready.changes_in is not None:
            found.changes_in[topic] = ready.changes_in
