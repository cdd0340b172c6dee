"""Sends the outbox to DECK_WEBHOOK_URL, on a thread of its own and in no transaction."""

import asyncio
import hmac
import html
import logging
import re
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from urllib.request import getproxies_environment

import httpx
from django.db import connection
from django.utils.http import parse_http_date

from queues import conf, durations, names
from queues.access import SYSTEM
from queues.audit import outbox
from queues.audit.entries import Action, record
from queues.db import schema
from queues.db.connections import use_own_connection
from queues.db.queries import now, to_json
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.logs import Events

log = Events("queues.webhook")  # Not below `queues.audit`, which logs only changes.

EVERY_SECONDS = 0.5
TIMEOUT_SECONDS = 10
LONGEST_DELAY = 5 * durations.MINUTE
GIVE_UP_AFTER = durations.DAY
# These refuse the message itself, which must not delay those behind it for a day.
REFUSALS = (400, 413, 422)
TRIES_WHEN_REFUSED = 3
# Redirects, and every other 4xx but those that ask for another try. A receiver may answer so for a
# few minutes while it is deployed.
WRONG_ADDRESS = set(range(300, 500)) - {*REFUSALS, 408, 409, 423, 425, 429}
GIVE_UP_ADDRESS_AFTER = 10 * durations.MINUTE

# The URL is a credential. httpx logs it, and httpcore logs a redirect that would repeat it.
_sending = ContextVar("sending", default=False)
for _library in ("httpx", "httpcore.http11"):
    logging.getLogger(_library).addFilter(lambda _: not _sending.get())


def run(stopping: threading.Event, remind: Callable[[], None]) -> None:
    if not conf.webhook_secret():
        log.warning("webhook_unsigned", unset="DECK_WEBHOOK_SECRET")
    use_own_connection()
    busy = failing = False
    while not stopping.wait(0 if busy else EVERY_SECONDS):
        try:
            schema.require_unchanged()
            remind()
            busy, failing = send_next(), False
        except Exception as error:  # The thread must outlive a database restart.
            if not failing:
                log.warning("webhook_interrupted", error=_name(error))
            busy, failing = False, True
            connection.close()
    connection.close()


def send_next() -> bool:
    """Try one message. Returns whether there was one to try."""
    if (owed := outbox.take()) is None:
        return False
    answer: int | str
    try:
        answer, all_wait = asyncio.run(_post(to_json(body(owed.message)).encode()))
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        answer, all_wait = _name(error), 0

    fields = {"id": owed.message["id"], "tries": owed.tries, "answer": answer}
    wrong_address = answer in WRONG_ADDRESS
    if isinstance(answer, int) and httpx.codes.is_success(answer):
        outbox.settle(owed)
    elif (
        owed.age_seconds > GIVE_UP_AFTER
        or (answer in REFUSALS and owed.tries >= TRIES_WHEN_REFUSED)
        or (wrong_address and owed.wrong_address_seconds > GIVE_UP_ADDRESS_AFTER)
    ):
        log.error("webhook_given_up", **fields)
        _give_up(owed, fields)
    else:
        log.warning("webhook_failed", **fields)
        delay = min(2**owed.tries, LONGEST_DELAY)
        outbox.put_off(owed, delay, all_wait=all_wait, wrong_address=wrong_address)
    return True


def _give_up(owed: outbox.Owed, fields: dict[str, Any]) -> None:
    message = owed.message
    target = Target(
        message["namespace"], message["queue"], message.get("task"), message.get("group")
    )
    with short_transaction():
        outbox.settle(owed)
        record(
            SYSTEM, Action.GIVE_UP_WEBHOOK, target, now(), subject=message["event"], after=fields
        )


def body(message: dict[str, Any]) -> dict[str, Any]:
    namespace = "" if message["namespace"] == names.DEFAULT_NAMESPACE else message["namespace"]
    where = "".join(f"[{label}] " for label in (conf.environment(), namespace) if label)
    reason = f" Reason: {message['reason']}" if message["reason"] else ""
    return message | {
        "environment": conf.environment() or None,
        "text": _as_plain_text(where + message["text"] + reason),
        "mrkdwn": False,
        "unfurl_links": False,
    }


def signature(secret: str, timestamp: str, content: bytes) -> str:
    return hmac.new(secret.encode(), f"{timestamp}.".encode() + content, "sha256").hexdigest()


def _as_plain_text(text: str) -> str:
    """One line, in which nothing is a link or a mention."""
    # Slack's markup needs angle brackets, but its lookalikes act on a bare @channel.
    text = re.sub(r"(?<![A-Za-z0-9])@", "@\u200b", " ".join(text.split()))
    return html.escape(text, quote=False)


async def _post(content: bytes) -> tuple[int, float]:
    """The status, and the seconds that the receiver asks Deck to wait.

    Asynchronous only for the overall time limit: httpx's own restart with each byte.
    """
    _sending.set(True)
    headers = {"Content-Type": "application/json", "User-Agent": "Deck"}
    # Anyone could forge a signature made with an empty secret, so then none is sent.
    if secret := conf.webhook_secret():
        headers["Deck-Timestamp"] = timestamp = str(int(time.time()))
        headers["Deck-Signature"] = f"v1={signature(secret, timestamp, content)}"
    # With no proxy variable and no transport, httpx asks macOS for the system's proxies, which
    # can crash a forked process.
    transport = None if getproxies_environment() else httpx.AsyncHTTPTransport()
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx.AsyncClient(timeout=None, follow_redirects=False, transport=transport) as client,
        client.stream("POST", conf.webhook_url(), content=content, headers=headers) as response,
    ):
        # The body is never read.
        return response.status_code, _seconds_in(response.headers.get("Retry-After", ""))


def _seconds_in(retry_after: str) -> float:
    """It is a number of seconds or a date. 0 if it is neither."""
    try:
        is_number = retry_after.isdecimal()
        seconds = float(retry_after) if is_number else parse_http_date(retry_after) - time.time()
    except ValueError:
        return 0
    return min(max(seconds, 0), GIVE_UP_AFTER)


def _name(error: Exception) -> str:
    """An error's text may quote the URL."""
    return type(error).__name__
