"""Each engine behind the same few verbs, so that one contract covers them all."""

import json
import os
import sys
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
# Or a worker would import the installed client, which may be another checkout's.
CLIENT = Path(__file__).parents[3] / "client"


def library(name):
    """The folder in which `make test-slow` installs libraries/NAME.txt. Only workers see it."""
    folder = Path(sys.prefix, "libraries", name)
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is not installed")
    return folder


def names(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


class Engine:
    def __init__(self, broker, spawn, deck, folder, libraries=()):
        self.broker = broker
        self._libraries = libraries
        self._spawn = spawn
        self._deck = deck
        self._journal = folder / "journal"
        self._journal.touch()

    def queue(self):
        return f"q-{uuid.uuid4().hex[:8]}"

    def spawn(self, *arguments, cwd=WORKERS, libraries=(), **env):
        folders = [WORKERS, CLIENT, *map(library, libraries or self._libraries)]
        path = os.pathsep.join(map(str, folders))
        env = {**self._deck.env, "JOURNAL": self._journal, "PYTHONPATH": path, **env}
        env.setdefault("DJANGO_SETTINGS_MODULE", None)  # Celery would load Django
        return self._spawn("python", *arguments, env=env, cwd=cwd)

    def probed_worker(self, *queues, **options):
        """A worker that also serves, last, a queue that no test pauses."""
        unpaused = self.queue()
        worker = self.worker(*queues, unpaused, **options)
        worker.unpaused = unpaused
        return worker

    def serve(self, *queues):
        """Start as few probed workers as it takes to serve these queues, and return the first."""
        return self.probed_worker(*queues)

    def probe(self, worker):
        """Return once the worker has had every chance to take what was sent before this call.

        The first message may only end a fetch that was under way, and the second may overtake a
        leaked job on its way to a pool.
        """
        for name in names(f"probe-{uuid.uuid4().hex}", 3):
            self.send(worker.unpaused, [name])
            wait_until(lambda name=name: name in self.noted("probe"), timeout=90)

    def probe_while_all_is_held(self, worker):
        """The same proof, from a worker whose gate lets no queue through."""
        raise NotImplementedError

    def events(self, event):
        lines = self._journal.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def noted(self, event):
        return [each["name"] for each in self.events(event)]

    def started(self, prefix=""):
        return [name for name in self.noted("start") if name.startswith(prefix)]

    def wait_for(self, expected):
        wait_until(lambda: set(expected) <= set(self.started()), timeout=90)

    def assert_handled_once(self, expected):
        """Once for each time that it is listed."""
        wait_until(lambda: Counter(self.started()) >= Counter(expected), timeout=90)
        assert Counter(self.started()) == Counter(expected)

    def release(self, prefix="release"):
        """Let the jobs named long-* finish, or those with a prefix that begins with "stay"."""
        self._journal.with_name(prefix).touch()

    def mend(self):
        """End the failures that SABOTAGE asked for."""
        self._journal.with_name("mended").touch()


class RQ(Engine):
    name = "rq"

    def worker(
        self, *queues, name=None, worker_class="deck_client.rq.GatedWorker", options=(), **env
    ):
        argv = ["worker", "--url", self.broker.url, "-w", worker_class, *options, *queues]
        argv += ["--config", "rq_config", *(["--name", name] if name else [])]
        # It logs each look at its queues, and looks again after its TTL less 15 seconds.
        return self.spawn("-m", "rq.cli", *argv, "--verbose", "--worker-ttl", 16, **env)

    def probe_while_all_is_held(self, worker):
        looks = worker.output().count("equeueing jobs")
        wait_until(lambda: worker.output().count("equeueing jobs") >= looks + 2, timeout=90)

    def send(self, queue, jobs):
        for name in jobs:
            rq.Queue(queue, connection=self.broker.client).enqueue("journal.handle", name)

    def waiting(self, queue):
        return rq.Queue(queue, connection=self.broker.client).count


class DjangoRQ(RQ):
    def worker(self, *queues, command=("rqworker",)):
        env = {"BROKER_URL": self.broker.url, "QUEUES": ",".join(queues)}
        return self.spawn(
            "-m", "django", *command, *queues, DJANGO_SETTINGS_MODULE="django_settings", **env
        )


class Celery(Engine):
    name = "celery"

    def __init__(self, *arguments, pool):
        super().__init__(*arguments)
        self.pool = pool
        self.app = celery.Celery(broker=self.broker.url, set_as_current=False, fixups=[])
        self.app.conf.update(self.broker.celery_options)

    def worker(self, *queues, name=None, options=None, pool=None, **env):
        name = name or f"{uuid.uuid4().hex}@test"
        argv = ["worker", "-P", pool or self.pool, "-c", "2", "-n", name, "-l", "INFO"]
        argv += ["--without-mingle", "--without-gossip"]
        argv += ["-Q", ",".join(queues)] if queues else []
        options = json.dumps(self.broker.celery_options | (options or {}))
        env = {"BROKER_URL": self.broker.url, "CELERY_OPTIONS": options, **env}
        return self.spawn("-m", "celery", "-A", "celery_app", *argv, **env)

    def probe_while_all_is_held(self, worker):
        for _ in range(3):  # the loop that answers is the one that takes tasks
            self.control("ping", worker)

    def control(self, command, worker, **arguments):
        """Return once the worker has answered a remote control command."""
        name = worker.args[worker.args.index("-n") + 1]
        # Not a pooled connection, which `drop_connections` may have ended in an earlier test.
        with self.app.connection() as connection:
            options = {"destination": [name], "connection": connection, "reply": True}
            wait_until(lambda: self.app.control.broadcast(command, arguments, **options), 90)

    def received(self, worker):
        return worker.output().count("] received")

    def redeliver_now(self):
        """Do what a worker does on Redis after the visibility timeout. RabbitMQ does not wait."""
        with self.app.connection(transport_options={"visibility_timeout": 0}) as connection:
            if connection.transport.driver_type == "redis":
                channel = connection.default_channel
                channel.client.delete(channel.unacked_mutex_key)
                channel.qos.restore_visible(num=10_000, interval=1)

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
            "fetch.wait.max.ms": 100,
            **self._protocol,
            **options,
        }

    def worker(self, queue, *unpaused, options=None, **env):
        """A consumer has one queue, so a plain one in the same loop reads the unpaused topic."""
        config = json.dumps(self.config(queue, **options or {}))
        return self.spawn("kafka_app.py", queue, *unpaused, KAFKA_CONFIG=config, **env)

    def serve(self, first, *others):
        for queue in others:
            self.worker(queue)
        return self.probed_worker(first)

    def probe(self, worker):
        wait_until(lambda: worker.pid in [each["pid"] for each in self.events("assign")], 90)
        super().probe(worker)

    probe_while_all_is_held = probe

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
