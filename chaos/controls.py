"""Operators who change the controls at random, and write down each request and its answer."""

import itertools
import threading
import time
from collections.abc import Iterator
from random import Random

from django.db import Error, connection

from chaos import plan
from chaos.api import Api, expect
from chaos.records import Request
from chaos.waiting import wait_for
from queues.access import Role
from queues.access.principals import local_principal
from queues.controls.access import create_token
from queues.errors import Busy

KEYS = ("default", "deploy")
CAPS = (2, 3, 5, 10, 25, None, None)
MOVES = ("pause", "pause", "timed pause", "moved pause", "namespace", "flag", "cap", "cap")
NARROW_MOVES = ("pause task", "pause group", "cap task", "cap group", "rate task")
NARROW_VALUES = {"cap": (1, 1, 2, None), "rate": (4, 10, None)}
TOKENS_IN_HAND = 10


class Operator:
    """Each request has a token of its own, so an audit row names the request that made it."""

    def __init__(self, name: str, seed: int, api: Api, requests: list[Request]) -> None:
        self.name, self.api, self.requests = name, api, requests
        self.random = Random(f"{seed} {name}")
        self._numbers = itertools.count(1)
        self._tokens: list[tuple[str, str]] = []

    def work(self, stopping: threading.Event) -> None:
        for move in self._moves():
            if stopping.wait(self.random.uniform(0.1, 0.8)):
                return
            self._make(move)

    def _moves(self) -> Iterator[str]:
        while True:
            yield from self.random.sample(MOVES, len(MOVES))

    def _make(self, move: str) -> None:
        """Whatever it holds it also lifts, unless the other operator has got there first."""
        random = self.random
        queue, key = random.choice(plan.CONTROLLED_QUEUES), random.choice(KEYS)
        a_while = random.uniform(0.1, 0.7)
        match move:
            case "pause" | "namespace":
                target = None if move == "namespace" else queue
                self.send("pause", target, key, random.choice([None, None, 5]))
                time.sleep(a_while)
                self.insist("resume", target, key)
            case "timed pause":
                self.send("pause", queue, key, 1)
            case "moved pause":
                self.send("pause", queue, key, 4)
                time.sleep(a_while)
                self.send("pause", queue, key, 1)
            case "flag":
                self.send("deactivate", queue)
                time.sleep(a_while)
                self.insist("activate", queue)
            case "cap":
                self.send("cap", queue, value=random.choice(CAPS))

    def lift_everything(self) -> None:
        """A request that was given up on may have got through after the one that undid it."""
        for queue in (None, *plan.CONTROLLED_QUEUES, *plan.GATED_QUEUES):
            for key in KEYS:
                self.insist("resume", queue, key)
            if queue in plan.CONTROLLED_QUEUES:
                self.insist("activate", queue)
            if queue in plan.GATED_QUEUES:
                self.insist("rate", queue)
            if queue:
                self.insist("cap", queue)

    def insist(self, action: str, target: str | None, key: str = "") -> None:
        wait_for(f"an answer to {action}", lambda: self.send(action, target, key))

    def send(
        self, action: str, target: str | None, key: str = "", value: int | None = None
    ) -> bool:
        wait_for("a token", self._stock_tokens)
        actor, token = self._tokens.pop(0)
        request = Request(actor, action, target, key, value, sent=time.time())
        self.requests.append(request)
        if (response := self.api.ask(token, *_as_http(request))) is None:
            return False
        request.answered, request.outcome = time.time(), expect(response, 200)["outcome"]
        return True

    def _stock_tokens(self) -> bool:
        if not self._tokens:
            try:
                for _ in range(TOKENS_IN_HAND):
                    name = f"{self.name}-{next(self._numbers)}"
                    self._tokens.append((name, new_token(name, Role.OPERATOR)))
            except (Error, Busy):
                pass
            connection.close()
        return bool(self._tokens)


class NarrowOperator(Operator):
    """Pauses and limits single tasks and groups."""

    def _moves(self) -> Iterator[str]:
        while True:
            yield from self.random.sample(NARROW_MOVES, len(NARROW_MOVES))

    def _make(self, move: str) -> None:
        random = self.random
        action, kind = move.split()
        target = random.choice(plan.NARROW_TASKS if kind == "task" else plan.NARROW_GROUPS)
        if action != "pause":
            self.send(action, target, value=random.choice(NARROW_VALUES[action]))
        elif random.random() < 0.5:
            self.send("pause", target, KEYS[0], 1)
        else:
            self.send("pause", target, KEYS[0])
            time.sleep(random.uniform(0.1, 1.2))
            self.insist("resume", target, KEYS[0])

    def lift_everything(self) -> None:
        for target in (*plan.NARROW_TASKS, *plan.NARROW_GROUPS):
            self.insist("resume", target, KEYS[0])
            self.insist("cap", target)
            if target in plan.NARROW_TASKS:
                self.insist("rate", target)


def new_token(name: str, role: Role) -> str:
    return create_token(local_principal(), name, role)[1]


def _as_http(request: Request) -> tuple[str, str, dict[str, object]]:
    target = request.target or f"namespaces/{plan.NAMESPACE}"
    if "/" not in target:
        target = f"task-queues/{target}"
    match request.action:
        case "pause" | "resume":
            body = {"key": request.key, "duration_seconds": request.value}
            return "POST", f"{target}/activity-dispatch/{request.action}", {**body}
        case "cap":
            return "PATCH", f"{target}/limits", {"max_workers": request.value}
        case "rate":
            rate = {"rate_limit": request.value, "rate_period_seconds": request.value and 1}
            return "PATCH", f"{target}/limits", {**rate}
    return "PATCH", f"{target}/limits", {"active": request.action == "activate"}
