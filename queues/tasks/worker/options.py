"""What a worker was asked to do. The supervisor hands this to each of its children."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    modules: list[str]
    namespaces: list[str]
    queues: list[str]  # Empty for those that the tasks name.
    build: str
    processes: int
    concurrency: int
    max_jobs: int | None
    max_memory: str | None  # As typed: the library that reads it would swell the supervisor.
    grace: int | None
    reload: bool
    until_empty: bool
    liveness_file: Path | None
    database: list[str]  # The supervisor's, which each child's must be too.
    alone: bool = False  # This child is for the jobs that must run alone.
