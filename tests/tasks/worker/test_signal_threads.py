from threading import Semaphore
from types import SimpleNamespace

from queues.tasks.worker import signal_threads
from tests.support import wait_until


def test_no_thread_joins_one_that_is_getting_through_the_calls(monkeypatch):
    allowed, made, calls = Semaphore(0), [], 200

    def receiver():
        allowed.acquire()
        made.append(None)

    def sleep(seconds):
        """In each of the joining thread's waits, the first thread makes twenty calls."""
        expected = min(len(made) + 20, calls)
        allowed.release(20)
        wait_until(lambda: len(made) >= expected)

    monkeypatch.setattr(signal_threads, "time", SimpleNamespace(sleep=sleep))
    threads = signal_threads.SignalThreads()
    threads.one_is_coming = True  # Until every call is waiting.
    for _ in range(calls - 1):
        threads.call(receiver)
    threads.one_is_coming = False
    threads.call(receiver)

    wait_until(lambda: len(made) == calls and threads.idle == threads.threads)
    assert threads.threads == 2
