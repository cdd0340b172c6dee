"""What the handlers' own record says of a cap and a rate."""

from itertools import accumulate

TOLERANCE_SECONDS = 0.1


def of(engine, event, prefixes):
    return [each for each in engine.events(event) if each["name"].startswith(prefixes)]


def most_at_once(engine, *prefixes):
    steps = [(each["at"], 1) for each in of(engine, "start", prefixes)]
    steps += [(each["at"], -1) for each in of(engine, "end", prefixes)]
    return max(accumulate(step for _, step in sorted(steps)))


def assert_within_rate(engine, prefix, count, seconds):
    """No period holds more than `count` starts.

    A starved machine can stall a process on its way to a handler's first line, which shortens the
    gap to the next. So each start is allowed its measured time since the gate let it go.
    """
    permits, spans = engine.events("permit"), []
    for start in sorted(of(engine, "start", prefix), key=lambda each: -each["at"]):
        own = [p for p in permits if p["worker"] == start["worker"] and p["at"] <= start["at"]]
        permits.remove(own[-1])
        spans.append((own[-1]["at"], start["at"]))
    assert len(spans) > count
    for since, _ in spans:
        end = since + seconds - TOLERANCE_SECONDS
        assert sum(since <= permitted and at < end for permitted, at in spans) <= count
