"""What confirming a preview would do, in the sentences that the page and the API show."""

from collections.abc import Iterator, Sequence

from queues import conf, durations, names
from queues.access import Permission, Principal
from queues.limits import RATE_LIMIT
from queues.models import Engine, Repair, State
from queues.models.engines import in_words
from queues.reports.queue_state import QueueState
from queues.reports.repairs import Narrowed, Timing, narrowed, timing
from queues.wording.parts import Danger, Held, Name, Stress, counted

MOST_QUEUES_LISTED = 5
STARTS_NOTHING = (Repair.Action.CANCEL, Repair.Action.PURGE)

Sentence = list[str]


def depends_on(repair: Repair, queues: Sequence[QueueState]) -> list[tuple[object, ...]]:
    """Changes when the preview's words about holds, limits and workers would."""
    if repair.action in STARTS_NOTHING:
        return []
    narrow = narrowed(repair)
    return [
        (one.fingerprint, _unserved(repair, one), *map(bool, narrow.get(one.name, ())))
        for one in _affected(repair, queues)
    ]


def effects(principal: Principal, repair: Repair, queues: Sequence[QueueState]) -> list[Sentence]:
    """`queues` has at least the repair's. This reads every job that a retry would touch."""
    affected, timings = _affected(repair, queues), timing(principal, repair)
    said = list(_of_action(repair, affected, sum(one.not_due for one in timings.values())))
    if repair.searched and principal.may(Permission.INSPECT, repair.namespace):
        said.insert(0, ["Their arguments match ", Name(names.visible(repair.searched)), "."])
    listed, others = affected[:MOST_QUEUES_LISTED], affected[MOST_QUEUES_LISTED:]
    narrow = {} if repair.action in STARTS_NOTHING else narrowed(repair)
    said += [_in_queue(repair, one, timings.get(one.name), narrow.get(one.name)) for one in listed]
    if others:
        said.append([f"The rest are in {counted(len(others), 'other queue')}."])
        rest = [narrow[one.name] for one in others if one.name in narrow]
        said[-1] += _of_tasks_and_groups(Narrowed(*map(sum, zip(*rest, strict=True))))
        held = [timings[one.name] for one in others if one.holds and one.name in timings]
        if at_risk := sum(one.with_deadline for one in held):
            risk = "of them, in held queues, must start by a deadline or fail again unrun."
            said[-1] += [" ", Danger(f"{at_risk:,} {risk}")]
    if not repair.job_id:
        said.append(
            ["Only the jobs counted here are touched. One that changes meanwhile is skipped."]
        )
    return said


def _affected(repair: Repair, queues: Sequence[QueueState]) -> list[QueueState]:
    found = [queue for queue in queues if queue.name in repair.queues]
    return sorted(found, key=lambda queue: -repair.queues[queue.name])


def _unserved(repair: Repair, queue: QueueState) -> str:
    """The engines of its jobs in that queue that no worker could take, in words."""
    served = {worker.engine for worker in queue.able_workers}
    return in_words(set(repair.engines.get(queue.name, ())) - served)


def _of_action(repair: Repair, affected: list[QueueState], not_due: int) -> Iterator[Sentence]:
    match repair.action:
        case Repair.Action.PURGE:
            yield [
                "The arguments, results and errors are deleted for good. "
                "A purged job cannot be retried."
            ]
        case Repair.Action.CANCEL:
            if running := repair.states.get(State.RUNNING):
                yield from _of_stopping(running, {e for one in affected for e in one.engines})
            if running != repair.total:
                yield [
                    "A job that has not started will not run. It can be retried until it is pruned."
                ]
        case Repair.Action.RUN_NOW:
            yield ["Each job becomes due now, behind waiting jobs of its priority or higher."]
        case _:
            yield ["Each job runs again from its beginning, with all of its attempts."]
            if not_due:
                verb, keep = (
                    ("is", "keeps its date") if not_due == 1 else ("are", "keep their dates")
                )
                yield [
                    Stress(f"{counted(not_due, 'job')} {verb} not due yet"),
                    f", and {keep}. Run now can then bring that forward.",
                ]


def _of_stopping(running: int, engines: set[Engine]) -> Iterator[Sentence]:
    yield [
        f"{counted(running, 'running job')} will be asked to stop. A running job keeps its slot "
        "until it ends, and one that never sees the request may still succeed."
    ]
    if Engine.DJANGO in engines:
        within = durations.exact(conf.STOP_WITHIN_SECONDS)
        yield [
            Stress(f"A Django task that ignores the stop for {within} is killed."),
            " Its SQL is cancelled then. Its process and subprocesses are killed once the other "
            "jobs in that process have finished.",
        ]
    if Engine.HTTP in engines:
        yield ["An HTTP worker is told at its next heartbeat or renewal. Deck cannot end its code."]


def _in_queue(
    repair: Repair, queue: QueueState, times: Timing | None, narrow: Narrowed | None
) -> Sentence:
    said = [f"{counted(repair.queues[queue.name], 'job')} in ", Name(names.visible(queue.name))]
    if repair.action in STARTS_NOTHING:
        return [*said, "."]
    slowed = _slowed(repair, queue)
    if narrow:
        slowed = [*(slowed or ["."]), *_of_tasks_and_groups(narrow)]
    if not slowed:
        free = Stress("not paused and has no limit")
        return [*said, ", which is ", free, ": jobs start as fast as workers take them."]
    if times and times.with_deadline:
        risk = (
            f"{times.with_deadline:,} of them must start by a deadline, the shortest "
            f"{durations.exact(times.shortest_deadline or 0)} from now, or fail again unrun."
        )
        slowed += [" ", Danger(risk)]
    return said + slowed


def _of_tasks_and_groups(narrow: Narrowed) -> Iterator[str]:
    if narrow.paused:
        yield f" For {narrow.paused:,} of them the task or group is "
        yield from (Held("paused"), ": those wait until that ends.")
    if narrow.limited:
        yield f" For {narrow.limited:,} of them the task or group has a limit."


def _slowed(repair: Repair, queue: QueueState) -> Sentence:
    if queue.holds:
        held = Held("paused" if queue.pauses else "inactive")
        return [", which is ", held, ": nothing starts until that ends."]
    if unserved := _unserved(repair, queue):
        return [", which has ", Danger("no worker"), f" for {unserved} jobs."]
    if queue.limits.rate_limit:
        return [f", which starts {queue.limit_line(RATE_LIMIT).text}."]
    if queue.limits.max_workers:
        return [f", which runs {queue.limits.max_workers:,} at a time."]
    return []
