import pytest
from deck_client.connection import Connection

from tests.client.gates import brokers, engines
from tests.client.gates.deck import Deck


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


@pytest.fixture
def deck(server, make_token):
    return Deck(server(), make_token("worker"))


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
    """Parametrise it as `rq`, `kafka-PROTOCOL` or `celery-BROKER-POOL`."""

    def parts(broker):
        return request.getfixturevalue(f"{broker}_broker"), spawn, deck, tmp_path

    match request.param.split("-"):
        case ["rq"]:
            yield engines.RQ(*parts("redis"))
        case ["kafka", protocol]:
            yield engines.Kafka(*parts("kafka"), protocol=protocol)
        case ["celery", broker, pool]:
            engine = engines.Celery(*parts(broker), pool=pool)
            with engine.app:
                yield engine


def pytest_generate_tests(metafunc):
    """A test runs on its module's ENGINES unless it names its own."""
    marks = metafunc.definition.iter_markers("parametrize")
    if "engine" in metafunc.fixturenames and not any("engine" in mark.args[0] for mark in marks):
        metafunc.parametrize("engine", metafunc.module.ENGINES, indirect=True)
