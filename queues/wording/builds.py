"""A build's drain in words."""

from queues.wording.parts import target_name


def label(build: str) -> str:
    return f"build {build}" if build else "unversioned workers"


def drained(build: str, queue: str | None) -> str:
    return f"No new job on {target_name(queue)} will go to {label(build)}."


def resumed(build: str, queue: str | None, changed: bool) -> str:
    if not changed:
        return "That build had already been resumed."
    return f"Resumed {label(build)} on {target_name(queue)}."
