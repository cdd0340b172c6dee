"""Each engine behind the same few verbs, so that one contract covers them all."""

import json
import time
import uuid
from collections import Counter
from pathlib import Path

import celery
import pytest
import rq
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support import wait_until

WORKERS = Path(__file__).with_name("workers")


def names(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


class Engine:
    def __init__(self, broker, spawn, deck, folder):
        self.broker = broker
        self._spawn = spawn
        self._deck = deck
        self._journal = folder / "journal"
        self._journal.touch()

    def queue(self):
        return f"q-{uuid.uuid4().hex[:8]}"

    def spawn(self, *arguments, cwd=WORKERS, **env):
        env = {**self._deck.env, "JOURNAL": self._journal, "PYTHONPATH": WORKERS, **env}
        env["DJANGO_SETTINGS_MODULE"] = None  # Celery would load Django
        return self._spawn("python", *arguments, env=env, cwd=cwd)

    def serve(self, *queues):
        """Start as few workers as it takes to serve these queues."""
        self.worker(*queues)

    def events(self, event):
        lines = self._journal.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def started(self, prefix=""):
        return [each["name"] for each in self.events("start") if each["name"].startswith(prefix)]

    def wait_for(self, expected):
        wait_until(lambda: set(expected) <= set(self.started()), timeout=90)

    def assert_handled_once(self, expected):
        self.wait_for(expected)
        assert Counter(self.started()) == Counter(expected)

    def release(self):
        """Let the jobs named long-* finish."""
        self._journal.with_name("release").touch()


class RQ(Engine):
    name = "rq"

    def worker(self, *queues, worker_class="GatedWorker", options=(), **env):
        worker_class = f"deck_client.rq.{worker_class}"
        argv = ["worker", "--url", self.broker.url, "-w", worker_class, *options, *queues]
        return self.spawn("-m", "rq.cli", *argv, **env)

    def send(self, queue, jobs):
        for name in jobs:
            rq.Queue(queue, connection=self.broker.client).enqueue("journal.handle", name)

    def waiting(self, queue):
        return rq.Queue(queue, connection=self.broker.client).count


class Celery(Engine):
    name = "celery"

    def __init__(self, *arguments, pool):
        super().__init__(*arguments)
        self.pool = pool
        self.app = celery.Celery(broker=self.broker.url, set_as_current=False, fixups=[])

    def worker(self, *queues, options=None, **env):
        argv = [
            "worker",
            "-P",
            self.pool,
            "-c",
            "2",
            "-n",
            f"{uuid.uuid4().hex}@test",
            "-l",
            "INFO",
        ]
        argv += ["--without-mingle", "--without-gossip"]
        argv += ["-Q", ",".join(queues)] if queues else []
        env = {"BROKER_URL": self.broker.url, "CELERY_OPTIONS": json.dumps(options or {}), **env}
        return self.spawn("-m", "celery", "-A", "celery_app", *argv, **env)

    def send(self, queue, jobs, task="handle", **options):
        for name in jobs:
            self.app.send_task(task, [name], queue=queue, **options)

    def waiting(self, queue):
        with self.app.connection() as connection:
            return self.app.amqp.queues[queue](connection).queue_declare().message_count


class Kafka(Engine):
    """A queue is a topic of four partitions, and a group of the same name."""

    name = "kafka"

    def __init__(self, *arguments, protocol):
        super().__init__(*arguments)
        self._protocol = {
            "eager": {"partition.assignment.strategy": "range"},
            "cooperative": {"partition.assignment.strategy": "cooperative-sticky"},
            "consumer": {"group.protocol": "consumer"},
        }[protocol]
        if protocol != "consumer":
            self._protocol |= {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500}

    def queue(self):
        topic = super().queue()
        if self.broker.is_mock:
            self.broker.producer.list_topics(topic, timeout=30)
        else:
            admin = AdminClient({"bootstrap.servers": self.broker.url})
            admin.create_topics([NewTopic(topic, 4)])[topic].result(60)
        return topic

    def config(self, queue, **options):
        return {
            "bootstrap.servers": self.broker.url,
            "group.id": queue,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            **self._protocol,
            **options,
        }

    def worker(self, queue, options=None, **env):
        config = json.dumps(self.config(queue, **options or {}))
        return self.spawn("kafka_app.py", queue, KAFKA_CONFIG=config, **env)

    def serve(self, *queues):
        for queue in queues:
            self.worker(queue)

    def send(self, queue, jobs, partition=None):
        for number, name in enumerate(jobs):
            self.broker.producer.produce(
                queue, name, partition=number % 4 if partition is None else partition
            )
        assert self.broker.producer.flush(60) == 0

    def committed(self, queue):
        with Consumer({"bootstrap.servers": self.broker.url, "group.id": queue}) as consumer:
            offsets = consumer.committed([TopicPartition(queue, n) for n in range(4)], timeout=60)
        return [max(each.offset, 0) for each in offsets]


def on(*engines):
    return pytest.mark.parametrize("engine", engines, indirect=True)


def leave_time_for_a_leak():
    """Longer than a blocking pop, a fetch or a fork takes. A slow machine only hides a leak."""
    time.sleep(1.5)
