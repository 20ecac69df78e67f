"""Faults of the input: a process killed on a live source, a compacted topic, and hostile records."""

import json
import re
import resource
import signal
import time
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import NewTopic

from support.jetstream import Jetstream
from support.servers import wait_until
from support.streams import make_posts, write_lines


@pytest.fixture
def start_monitor(moodwire, kafka, kafka_topic, redis_server):
    def start():
        on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
        worker = moodwire.start("worker", *on_kafka, "--redis", redis_server.url, "--group", kafka_topic)
        return worker, moodwire.start("serve", "--redis", redis_server.url, "--port", 0)

    return start


@pytest.mark.parametrize("command", ["ingest", "watch"])
def test_a_live_source_is_resumed_after_a_kill(moodwire, kafka, kafka_topic, start_monitor, command):
    options = (
        ["--port", 0] if command == "watch" else ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    )
    serve = start_monitor()[1] if command == "ingest" else None
    with Jetstream() as jetstream:
        reader = moodwire.start(command, jetstream.spec, *options)
        wait_until(lambda: (serve or reader).get("/readyz").ok)
        jetstream.wait_for_reader()
        for number in range(150):
            jetstream.post(f"I love post {number}")
            if number == 50:
                wait_until(lambda: (serve or reader).json("/api/summary")["counted"] == 51)
            if number == 100:
                reader.kill()
        again = moodwire.start(command, jetstream.spec, *options)
        wait_until(lambda: (serve or again).json("/api/summary")["counted"] >= 150)
        assert (serve or again).json("/api/summary")["topics"]["all"]["posts"] == 150


def test_the_time_that_a_source_has_forgotten_is_a_loss_in_the_store(
    moodwire, kafka, kafka_topic, start_monitor
):
    _, serve = start_monitor()
    stopped_s, oldest_s = int(time.time()) - 3 * 86_400, int(time.time()) - 36 * 3600
    with Jetstream(from_start=True) as jetstream:
        ingest = ["ingest", jetstream.spec, "--kafka", kafka.address, "--kafka-topic", kafka_topic]
        jetstream.post("before the stop", at_s=stopped_s)
        first = moodwire.start(*ingest)
        wait_until(lambda: serve.json("/api/summary")["counted"] == 1)
        assert first.stop() == 0
        jetstream.post("forgotten", at_s=stopped_s + 60)
        jetstream.post("the oldest that is left", at_s=oldest_s)
        jetstream.oldest = 3
        moodwire.start(*ingest)
        wait_until(lambda: serve.json("/api/summary")["counted"] == 2)
        (loss,) = wait_until(lambda: serve.json("/api/summary")["status"]["losses"])
    assert (loss["reason"], datetime.fromisoformat(loss["until"]).timestamp()) == ("source_expired", oldest_s)
    assert serve.json("/api/summary")["read"] == 2


def test_a_compacted_topic_is_read_across_its_holes(moodwire, kafka, kafka_topic, start_monitor, tmp_path):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        admin.create_topics([NewTopic(kafka_topic, 1, 1, topic_configs=eager)])
    with closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
        for number in range(100):
            producer.send(kafka_topic, b'{"text": "good"}', key=b"%d" % (number % 10))
    time.sleep(0.2)  # So that the next record starts a segment, and these can be compacted.
    file = write_lines(
        tmp_path / "posts.jsonl", make_posts(5, start_s=int(time.time()), end_s=int(time.time()))
    )
    moodwire.run("ingest", file, "--kafka", kafka.address, "--kafka-topic", kafka_topic)

    def records_left():
        options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 1000}
        with closing(KafkaConsumer(kafka_topic, bootstrap_servers=kafka.address, **options)) as consumer:
            return len(list(consumer))

    wait_until(lambda: records_left() == 11)
    _, serve = start_monitor()
    wait_until(lambda: serve.json("/api/summary")["read"] >= 15)
    summary = serve.json("/api/summary")
    assert (summary["read"], summary["counted"], summary["status"]["losses"]) == (15, 15, [])


HOSTILE = {
    b'{"text": "\xff\xfe"}': "malformed",
    rb'{"text": "lone \ud83d"}': None,
    rb'{"text": "nul \u0000 inside", "id": "\u0000", "source": "\n"}': None,
    json.dumps({"text": "😡" * 250_000}, ensure_ascii=False).encode(): "too_large",
    json.dumps({"text": "😡 a " * 5000}).encode(): None,
    b'{"text": "old", "created_at": "0001-01-01T00:00:00Z"}': "malformed",
    b'{"text": "far", "created_at": 1e300}': "malformed",
    b"[" * 200_000: "malformed",
    b"x\n" * 3_000_000: "too_large",
    b'{"text": "' + b"a" * 50_000_000 + b'"}': "too_large",
}


def test_no_record_blocks_a_partition_even_with_little_memory(kafka, kafka_topic, start_monitor):
    worker, serve = start_monitor()
    worker.wait_for_log("no topic")
    limit_data(worker.process.pid, more_bytes=700 << 20)
    for codec, values in [
        ("zstd", HOSTILE),
        *((codec, [b'{"text": "good"}' + b" " * 999]) for codec in ("gzip", "lz4", "snappy")),
    ]:
        options = {"compression_type": codec, "max_request_size": 100 << 20}
        with closing(KafkaProducer(bootstrap_servers=kafka.address, **options)) as producer:
            for value in values:
                producer.send(kafka_topic, value).get(60)
    wait_until(lambda: serve.json("/api/summary")["read"] >= len(HOSTILE) + 3)
    summary, outcomes = serve.json("/api/summary"), Counter(HOSTILE.values())
    assert summary["counted"] == outcomes.pop(None) + 3
    assert summary["dropped"] == outcomes
    assert serve.get("/api/examples", topic="all", start_s=0, end_s=10**10).ok


def test_records_that_unpack_to_far_more_than_memory_are_counted_or_refused(
    kafka, kafka_topic, start_monitor
):
    """Sixty records of 10 MB, each in a batch of its own, then twenty in one batch, then a plain one."""
    worker, serve = start_monitor()
    worker.wait_for_log("no topic")
    limit_data(worker.process.pid, more_bytes=500 << 20)
    worker.process.send_signal(signal.SIGSTOP)  # So that one fetch brings them all.
    large = b'{"text": "good"' + b" " * 10_000_000 + b"}"
    options = {"compression_type": "zstd", "max_request_size": 1 << 30, "linger_ms": 20_000}
    for values, batch_size in [([large] * 60, 1), ([large] * 20, 1 << 28), ([b'{"text": "good"}'], 1)]:
        with closing(
            KafkaProducer(bootstrap_servers=kafka.address, batch_size=batch_size, **options)
        ) as producer:
            sent = [producer.send(kafka_topic, value) for value in values]
            producer.flush()
            assert all(future.succeeded() for future in sent)
    worker.process.send_signal(signal.SIGCONT)
    wait_until(lambda: serve.json("/api/summary")["read"] >= 81)
    summary = serve.json("/api/summary")
    assert (summary["counted"], summary["dropped"]) == (61, {"too_large": 20})


def limit_data(pid, more_bytes):
    used_kb = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    resource.prlimit(pid, resource.RLIMIT_DATA, (used_kb * 1024 + more_bytes,) * 2)
