"""Real brokers on loopback ports, each with its state in a folder of the caller's."""

import json
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import kombu
import pytest
import redis
from confluent_kafka import Producer

from tests.support import free_port, require_program, wait_until


@contextmanager
def listening(argv, port, log, env=None):
    def accepts():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("wb") as output:
        process = subprocess.Popen(
            argv, stdout=output, stderr=output, env=env, cwd=log.parent, start_new_session=True
        )
    try:
        wait_until(accepts, timeout=150)
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Redis:
    celery_options = {}

    def __init__(self, port):
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url)

    def drop_connections(self):
        self.client.client_kill_filter(_type="normal")


@contextmanager
def run_redis(folder):
    port = free_port()
    argv = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
    with listening([*argv, "--save", ""], port, folder / "redis.log"):
        yield Redis(port)


class RabbitMQ:
    celery_options = {}

    def __init__(self, port, scripts, env):
        self.url = f"amqp://guest:guest@127.0.0.1:{port}//"
        self._ctl, self._env = scripts / "rabbitmqctl", env

    def drop_connections(self):
        self._control("close_all_connections", "testing a reconnect")

    def set_policy(self, queue, policy):
        self._control("set_policy", queue, f"^{queue}$", json.dumps(policy))

    def _control(self, *arguments):
        subprocess.run([self._ctl, *arguments], env=self._env, check=True, capture_output=True)


@contextmanager
def run_rabbitmq(folder):
    # Debian's wrapper in sbin switches to the system's own user and folders.
    scripts = Path(require_program("rabbitmq-server")).resolve().parent
    if Path("/usr/lib/rabbitmq/bin").is_dir():
        scripts = Path("/usr/lib/rabbitmq/bin")
    with _run_rabbitmq(folder, scripts, require_program("epmd"), os.environ["PATH"]) as broker:
        yield broker


@contextmanager
def run_rabbitmq_4(folder):
    """From the conda environment that DECK_TEST_RABBITMQ_4 names, with only quorum queues."""
    if not (prefix := os.environ.get("DECK_TEST_RABBITMQ_4")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("DECK_TEST_RABBITMQ_4 is not set")
    scripts, programs = Path(prefix, "lib/rabbitmq/sbin"), Path(prefix, "bin")
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    with _run_rabbitmq(folder, scripts, programs / "epmd", path) as broker:
        broker.celery_options = {
            "task_default_queue_type": "quorum",
            "task_create_missing_queue_type": "quorum",
            "broker_transport_options": {"confirm_publish": True},
        }
        yield broker


@contextmanager
def _run_rabbitmq(folder, scripts, epmd, path):
    port, epmd_port = free_port(), free_port()
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n"
    )
    (folder / "plugins").write_text("[].")
    loopback = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"
    env = {
        **os.environ,
        "HOME": str(folder),
        "PATH": path,
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(epmd_port),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "none"),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_CTL_ERL_ARGS": loopback,
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_LOG_BASE": str(folder),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_NODENAME": "gates@localhost",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"+S 1 +sbwt none {loopback}",
    }
    with ExitStack() as stack:
        stack.enter_context(listening([epmd], epmd_port, folder / "epmd.log", env))
        server = [scripts / "rabbitmq-server"]
        stack.enter_context(listening(server, port, folder / "rabbitmq.out", env))
        broker = RabbitMQ(port, scripts, env)
        with kombu.Connection(broker.url) as connection:
            connection.ensure_connection(timeout=60)
        yield broker


class Kafka:
    """KAFKA_BOOTSTRAP_SERVERS if set; else librdkafka's mock cluster, alive with this object."""

    def __init__(self):
        self.url = os.environ.get("KAFKA_BOOTSTRAP_SERVERS")
        self.is_mock = not self.url
        if self.url:
            self.producer = Producer({"bootstrap.servers": self.url})
        else:
            self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
            (broker,) = self.producer.list_topics(timeout=60).brokers.values()
            self.url = f"{broker.host}:{broker.port}"
