"""When a child has run enough jobs, or taken enough memory, to make way for a new one."""

import resource
import sys

from queues.errors import Invalid
from queues.tasks.worker.options import Options

MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Limits:
    def __init__(self, options: Options) -> None:
        self.most_jobs = options.max_jobs or sys.maxsize
        self.most_bytes = None if options.max_memory is None else size(options.max_memory)

    def reached(self, jobs: int) -> str | None:
        """The option that says to stop claiming. Never before a first job, or none might run."""
        if jobs >= self.most_jobs:
            return "--max-jobs"
        if jobs and self.most_bytes and _peak_bytes() > self.most_bytes:
            return "--max-memory"
        return None


def size(text: str) -> int:
    """Bytes in `512MB`, `1.5 GiB` or, as Kubernetes writes it, `512Mi`."""
    from pydantic import ByteSize, TypeAdapter, ValidationError  # Most workers never need it.

    text = text.strip()
    if text.isdecimal():
        raise Invalid("max-memory", f"--max-memory needs a unit, such as {text}MB.")
    try:
        found = TypeAdapter(ByteSize).validate_python(f"{text}B" if text[-1:] in "iI" else text)
    except ValidationError:
        found = ByteSize(0)
    if found < 1_000_000:
        raise Invalid("max-memory", f"--max-memory is {text!r}. Give a size such as 512MB or 2GiB.")
    return found


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT
