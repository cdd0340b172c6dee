import pytest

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
def kafka_broker():
    return brokers.Kafka()


@pytest.fixture
def deck(server, make_token):
    return Deck(server(), make_token("worker"))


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
    if "engine" in metafunc.fixturenames and not any(mark.args[0] == "engine" for mark in marks):
        metafunc.parametrize("engine", metafunc.module.ENGINES, indirect=True)
