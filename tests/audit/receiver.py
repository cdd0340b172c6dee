"""A webhook receiver on the loopback interface."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from queues.audit import webhook
from tests.support.deck import backdate

SECRET = "a secret for the test"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, body))
        answer = self.server.answers.pop(0) if self.server.answers else 200
        if callable(answer):
            with suppress(OSError):
                answer(self)
            return
        self.send_response(answer)
        self.send_header("Location", self.server.url)
        self.end_headers()

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    """`answers` holds statuses or functions of the handler; once it is empty, the answer is 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/private-part"
        self.requests, self.answers = [], []
        self.released = threading.Event()

    @property
    def messages(self):
        return [json.loads(body) for _, body in self.requests]

    @property
    def events(self):
        return [message["event"] for message in self.messages]


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.released.set()
            receiver.shutdown()


def send_all():
    while webhook.send_next():
        pass


def let_pass(seconds):
    backdate("deck_delivery", seconds, "created_at", "due_at", "sending_until")
    backdate("deck_delivery", seconds, "wrong_address_since")
    backdate("dw_task_queue_pauses", seconds, "paused_at", "deadline", "reminded_at")
