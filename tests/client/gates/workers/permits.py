"""Notes when the gate lets a limited task start, so that a test can allow for a slow machine."""

import time

import journal
from deck_client.gate.throttle import Throttle

start = Throttle.start


def start_and_note(self, queue):
    at = time.time()
    if (allowed := start(self, queue)) and self.limited(queue):
        journal.note("permit", at=at)
    return allowed


Throttle.start = start_and_note
