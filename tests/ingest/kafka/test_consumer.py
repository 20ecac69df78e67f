"""The consumer alone, on a real broker."""

import time
from contextlib import closing

import polars as pl
import pytest
from kafka import BrokerConnection, KafkaAdminClient, KafkaClient, KafkaProducer, errors
from kafka.admin import NewTopic

from moodwire.ingest.items import SourceError
from moodwire.ingest.kafka import topic
from moodwire.ingest.kafka.consumer import BATCH_ITEMS, GroupReader
from moodwire.ingest.kafka.producer import Outgoing, Producer
from moodwire.ingest.kafka.settings import KafkaSettings, KafkaUnavailable
from support.servers import wait_until


@pytest.fixture
def settings(kafka, kafka_topic):
    """Of a topic that takes any timestamp, as all did before Kafka 4."""
    lax = {"message.timestamp.after.max.ms": str(2**63 - 1), "retention.ms": "-1"}
    with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        admin.create_topics([NewTopic(kafka_topic, 1, 1, topic_configs=lax)])
    return KafkaSettings(kafka.address, kafka_topic)


def send(settings, records, **options):
    with closing(KafkaProducer(bootstrap_servers=settings.servers, linger_ms=200, **options)) as producer:
        sent = [producer.send(settings.topic, **record) for record in records]
        producer.flush()
        assert all(future.succeeded() for future in sent)


def read_to_the_end(settings, positions=None):
    batches = []
    with GroupReader(settings, settings.topic, lambda: positions or {}) as reader:

        def is_at_the_end():
            batches.append(fetched := reader.poll())
            reader.confirm(fetched)
            return fetched.progress.moves and all(move.state == "live" for move in fetched.progress.moves)

        wait_until(is_at_the_end)
    return [fetched for fetched in batches if len(fetched.items)]


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_records_of_every_shape_are_read_from_the_middle_of_a_batch(settings, codec):
    texts = [f"post {number} " + "x" * (number * 37 % 9000) for number in range(300)]
    records = [
        {
            "value": b'{"text": "%s"}' % text.encode(),
            "key": [None, b"", b"k" * 200][number % 3],
            "headers": [("trace", b"\n" * 70)] * (number % 2),
            "timestamp_ms": 1_700_000_000_000 + number * (-1) ** number * 1000,
        }
        for number, text in enumerate(texts)
    ]
    send(settings, records, compression_type=codec, batch_size=900_000)
    with closing(topic.TopicProbe(settings)) as probe:
        positions = {f"kafka:{settings.topic}:0": f"{probe.existing().id}:7"}
    items = pl.concat(fetched.items for fetched in read_to_the_end(settings, positions))
    assert items["offset"].to_list() == list(range(7, 300))
    assert items["text"].str.strip_chars().to_list() == [text.strip() for text in texts[7:]]
    assert items["arrived_at_ms"].to_list() == [record["timestamp_ms"] for record in records[7:]]


def test_no_timestamp_gives_an_arrival_in_the_future_or_in_1970(settings):
    then_s, began_ms = 1_700_000_000, int(time.time() * 1000)
    in_any_unit = [then_s, then_s * 10**3, then_s * 10**6, then_s * 10**9]
    unusable = [0, 1, began_ms + 400_000, 2**62]
    send(settings, [{"value": b'{"text": "a"}', "timestamp_ms": at} for at in in_any_unit + unusable])
    arrivals_ms = pl.concat(fetched.items for fetched in read_to_the_end(settings))["arrived_at_ms"]
    assert arrivals_ms[:4].to_list() == [then_s * 1000] * 4
    assert arrivals_ms[4:].is_between(began_ms, int(time.time() * 1000)).to_list() == [True] * 4


def test_a_backlog_comes_in_bounded_batches_whose_progress_no_stray_timestamp_moves(settings):
    then_ms, now_ms = 1_700_000_000_000, int(time.time() * 1000)
    timestamps_ms = [then_ms, then_ms, then_ms, 0, now_ms, 10**12] * 50
    value = b"\n".join([b'{"text": "a post of about the usual length, more or less"}'] * 1000)
    send(settings, [{"value": value, "timestamp_ms": at} for at in timestamps_ms], compression_type="zstd")
    *behind, last = batches = read_to_the_end(settings)
    assert sum(len(fetched.items) for fetched in batches) == 300_000
    assert max(len(fetched.items) for fetched in batches) < 1.5 * BATCH_ITEMS
    moves = [move for fetched in behind for move in fetched.progress.moves]
    assert {(move.state, move.counted_until_ms) for move in moves} == {("catching_up", then_ms)}
    assert last.progress.moves[0].counted_until_ms >= now_ms


def test_one_partition_s_backlog_does_not_starve_another(kafka, kafka_topic):
    settings, value = KafkaSettings(kafka.address, kafka_topic), b'{"text": "a"' + b" " * 500_000 + b"}"
    Producer(settings, new_partitions=2).close()
    send(settings, [{"value": value, "partition": number % 2} for number in range(60)])
    partitions = pl.concat(fetched.items for fetched in read_to_the_end(settings))["partition"]
    assert len(partitions) == 60
    assert set(partitions[:20]) == {0, 1}


def test_a_topic_that_moodwire_makes_is_dated_by_the_broker(kafka, kafka_topic):
    settings, began_ms = KafkaSettings(kafka.address, kafka_topic), int(time.time() * 1000)
    with closing(Producer(settings, new_partitions=1)) as producer:
        producer.deliver([Outgoing(b'{"text": "first"}')])
    send(settings, [{"value": b'{"text": "a slow clock"}', "timestamp_ms": 1_700_000_000_000}])
    items = pl.concat(fetched.items for fetched in read_to_the_end(settings))
    assert (items["timestamp_ms"] >= began_ms).to_list() == [True, True]


@pytest.mark.parametrize(
    ("owner", "name", "old_broker", "reason"),
    [
        (KafkaClient, "get_api_versions", lambda _: {3: (0, 9)}, "does not answer version 10"),
        (topic._Uuid, "decode", lambda _, data: bytes(len(data.read(16))), "an id of zero"),
    ],
    ids=["before 2.8", "an old protocol between brokers"],
)
def test_a_broker_without_topic_ids_is_refused_with_the_reason(
    settings, monkeypatch, owner, name, old_broker, reason
):
    monkeypatch.setattr(owner, name, old_broker)
    with pytest.raises(SourceError, match=f"has no topic ids: .*{reason}"):
        GroupReader(settings, "group", dict)


def test_a_broker_that_is_slow_to_give_its_versions_is_not_taken_for_an_old_one(settings, monkeypatch):
    def too_late(connection, future, _response):
        connection.close(errors.KafkaConnectionError())
        connection._handle_api_versions_failure(future, errors.KafkaConnectionError())

    with monkeypatch.context() as slow:
        slow.setattr(BrokerConnection, "_handle_api_versions_response", too_late)
        with pytest.raises(KafkaUnavailable):
            topic.TopicProbe(settings)
    with closing(topic.TopicProbe(settings)) as probe:
        assert probe.existing().partitions == 1
