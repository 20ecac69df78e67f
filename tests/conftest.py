import uuid

import pytest

from support.commands import Commands
from support.servers import Kafka, Redis


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda"], default="cpu", help="Where the parity test runs.")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def kafka_topic():
    return f"posts-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def redis_server(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def moodwire(tmp_path):
    with Commands(tmp_path) as commands:
        yield commands


@pytest.fixture(scope="session")
def shipped_classifier():
    from moodwire.model import Classifier

    return Classifier(device="cpu")
