import pytest
from deck_client.connection import Connection
from django.db import connection, connections

from queues.access import Role
from queues.controls.access import create_token
from tests.client.gates import brokers, engines
from tests.client.gates.deck import Deck
from tests.support.deck import admin
from tests.support.processes import Server, spawning


@pytest.fixture(scope="session")
def redis_broker(tmp_path_factory):
    with brokers.run_redis(tmp_path_factory.mktemp("redis")) as broker:
        yield broker


@pytest.fixture(scope="session")
def rabbitmq_broker(tmp_path_factory):
    with brokers.run_rabbitmq(tmp_path_factory.mktemp("rabbitmq")) as broker:
        yield broker


@pytest.fixture(scope="session")
def quorum_broker(tmp_path_factory):
    with brokers.run_rabbitmq_4(tmp_path_factory.mktemp("quorum")) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka_broker():
    return brokers.Kafka()


def shares_deck(request):
    """Tests that touch only queues of their own may share their module's server and its data."""
    return getattr(request.module, "SHARE_DECK", False)


@pytest.fixture(autouse=True)
def _clean_database(request, database_url):
    if not shares_deck(request):
        request.getfixturevalue("_clean_database")


@pytest.fixture(scope="module")
def shared_deck(database_url, reset_script, tmp_path_factory):
    with connection.cursor() as cursor:
        cursor.execute(reset_script)
    with spawning(tmp_path_factory.mktemp("deck"), database_url) as spawn:
        yield Deck(Server(spawn, {}).start(), create_token(admin, "gates", Role.WORKER, ())[1])
    connections.close_all()


@pytest.fixture
def deck(request, server, make_token, monkeypatch):
    monkeypatch.setattr("deck_client.gate.gate.REPORT_SECONDS", 0.5)  # as in workers/hurry.py
    if not shares_deck(request):
        return Deck(server(), make_token("worker"))
    deck = request.getfixturevalue("shared_deck")
    if deck.server.process.poll() is not None:
        deck.start()
    return deck


@pytest.fixture
def reports(monkeypatch):
    """The reports that Deck has accepted from gates in this process."""
    accepted, request = [], Connection.request

    def keep(self, method, path, body=None, **options):
        answer = request(self, method, path, body, **options)
        if path.endswith("report"):
            accepted.append(body)
        return answer

    monkeypatch.setattr(Connection, "request", keep)
    return accepted


@pytest.fixture
def engine(request, spawn, deck, tmp_path):
    """Parametrise it as `rq`, `django-rq`, `kafka-PROTOCOL` or `celery-BROKER-POOL`.

    Workers run the environment's version, unless one is named: `rq2.0`, `celery5.3-redis-solo`.
    """
    first, *rest = request.param.split("-")
    kind = first.rstrip(".0123456789")
    libraries = [first] if first != kind else []
    libraries += [name for name in ("django-rq", "gevent") if name in request.param]

    def parts(broker):
        return request.getfixturevalue(f"{broker}_broker"), spawn, deck, tmp_path, libraries

    match [kind, *rest]:
        case ["rq"]:
            yield engines.RQ(*parts("redis"))
        case ["django", "rq"]:
            yield engines.DjangoRQ(*parts("redis"))
        case ["kafka", protocol]:
            yield engines.Kafka(*parts("kafka"), protocol=protocol)
        case ["celery", broker, pool]:
            engine = engines.Celery(*parts(broker), pool=pool)
            with engine.app:
                yield engine


def pytest_collection_modifyitems(items):
    """RabbitMQ is slow to start, so one test process runs all the tests of each version."""
    for item in items:
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        for broker in ("rabbitmq", "quorum"):
            if f"-{broker}-" in str(engine) or f"{broker}_broker" in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(broker))


def pytest_generate_tests(metafunc):
    """A test runs on its module's ENGINES unless it names its own."""
    marks = metafunc.definition.iter_markers("parametrize")
    if "engine" in metafunc.fixturenames and not any("engine" in mark.args[0] for mark in marks):
        metafunc.parametrize("engine", metafunc.module.ENGINES, indirect=True)
