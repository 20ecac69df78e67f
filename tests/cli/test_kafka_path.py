"""`ingest`, workers and `serve`, as processes, on a real Kafka and Redis."""

import json
import signal
import subprocess
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import polars as pl
from kafka import KafkaConsumer, KafkaProducer

from support.servers import Prometheus, wait_until
from support.streams import make_posts, write_lines


def test_totals_are_exact_through_prometheus_when_a_worker_is_killed(
    moodwire, kafka, kafka_topic, redis_server, tmp_path
):
    posts = write_lines(
        tmp_path / "posts.jsonl", make_posts(60_000, start_s=1_600_000_000, end_s=1_600_000_080)
    )
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    # A file with no post is an error, but the topic is made first.
    moodwire.run("ingest", write_lines(tmp_path / "none.jsonl", [{"text": ""}]), *on_kafka, exit_code=1)
    workers = [
        moodwire.start("worker", *on_kafka, "--redis", redis_server.url, "--group", kafka_topic)
        for _ in range(2)
    ]
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)
    wait_until(
        lambda: all("moodwire_worker_partitions 6.0" in worker.get("/metrics").text for worker in workers)
    )

    threads = {
        name.read_text().strip() for name in Path(f"/proc/{workers[0].process.pid}/task").glob("*/comm")
    }
    assert threads & {"polars-0", "polars-1"} == {"polars-0"}

    ingest = moodwire.start("ingest", posts, *on_kafka, "--retime", "--speed", 10)
    wait_until(lambda: "moodwire_worker_posts_total 0.0" not in workers[0].get("/metrics").text)
    workers[0].kill()
    assert serve.json("/api/summary")["counted"] < 60_000
    assert ingest.process.wait(120) == 0

    expected = moodwire.tally_of_score(posts)
    wait_until(
        lambda: (
            serve.json("/api/summary")["read"] >= 60_000 and not serve.json("/api/summary")["status"]["stale"]
        )
    )
    summary = serve.json("/api/summary")
    assert (summary["read"], summary["dropped"], summary["topics"]) == (60_000, {}, {"all": expected})

    config = tmp_path / "prometheus.yml"
    job = {"job_name": "moodwire", "scrape_interval": "1s", "static_configs": [{"targets": [serve.url[7:]]}]}
    config.write_text(json.dumps({"scrape_configs": [job]}))
    with Prometheus(tmp_path / "prometheus", config) as prometheus:
        for query in (
            "sum by (label) (moodwire_matched_posts_total)",
            'moodwire_topic_class_posts{window="1h"}',
        ):
            found = wait_until(lambda query=query: prometheus.query(query))
            assert {row["metric"]["label"]: int(row["value"][1]) for row in found} | {
                "posts": 60_000
            } == expected
    assert (workers[1].stop(signal.SIGINT), serve.stop(signal.SIGINT)) == (0, 0)


def test_replay_of_a_file_or_of_kafka_gives_the_workers_buckets(
    moodwire, kafka, kafka_topic, redis_server, tmp_path
):
    now_s = int(time.time())
    posts = make_posts(10_000, start_s=now_s - 20 * 86_400, end_s=now_s - 60)
    file = write_lines(tmp_path / "posts.jsonl", posts + posts[:500])
    on_kafka, topics = (
        ["--kafka", kafka.address, "--kafka-topic", kafka_topic],
        ["--topic", "z=zorvex -lang:ru"],
    )
    moodwire.start("worker", *on_kafka, *topics, "--redis", redis_server.url, "--group", kafka_topic)
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)
    moodwire.run("ingest", file, *on_kafka)
    assert "sent 0 posts" in moodwire.run("ingest", file, *on_kafka).stderr
    wait_until(lambda: serve.json("/api/summary")["read"] == 10_500)
    live, points = (
        serve.json("/api/summary"),
        serve.json("/api/series", topic="z", start_s=0, every_s=3600)["points"],
    )

    for source in ([file], on_kafka):
        moodwire.run("replay", *source, *topics, "--every", "1h", "--out", "out")
        summary = json.loads((tmp_path / "out/summary.json").read_text())
        assert summary.keys() == live.keys()
        for field in ("read", "counted", "dropped", "topics", "model"):
            assert summary[field] == live[field]
        replayed = pl.read_parquet(tmp_path / "out/timeseries.parquet").with_columns(
            start_s=pl.col("start").dt.epoch("s")
        )
        stored = pl.DataFrame(points).drop("end_s", "partial").filter(pl.col("posts") > 0)
        assert replayed.select(stored.columns).filter(pl.col("posts") > 0).rows() == stored.rows()


def test_a_poison_record_is_set_aside_and_the_offset_moves_on(moodwire, kafka, kafka_topic, redis_server):
    with closing(KafkaProducer(bootstrap_servers=kafka.address, acks="all")) as producer:
        for value in (b'{"text": "good"}', b'{"text":', None, b'{"text": "good"}'):
            producer.send(kafka_topic, value, key=b"k").get(30)
    worker = moodwire.start(
        "worker",
        "--kafka",
        kafka.address,
        "--kafka-topic",
        kafka_topic,
        "--redis",
        redis_server.url,
        "--group",
        kafka_topic,
    )
    wait_until(lambda: "moodwire_worker_posts_total 2.0" in worker.get("/metrics").text)
    assert 'moodwire_worker_drops_total{reason="malformed"} 2.0' in worker.get("/metrics").text
    assert redis_server.client.hget("moodwire:positions", f"kafka:{kafka_topic}:0").endswith(":4")
    with closing(
        KafkaConsumer(
            f"{kafka_topic}.dead-letters",
            bootstrap_servers=kafka.address,
            auto_offset_reset="earliest",
            consumer_timeout_ms=30_000,
        )
    ) as consumer:
        letters = [next(consumer), next(consumer)]
    found = [
        (letter.value, dict(letter.headers)["reason"], dict(letter.headers)["offset"]) for letter in letters
    ]
    assert found == [(b'{"text":', b"malformed", b"1"), (b"", b"malformed", b"2")]
    assert "runs on cpu" in worker.log or "runs on cuda" in worker.log


def test_editing_the_topics_loses_and_doubles_nothing(moodwire, kafka, kafka_topic, redis_server, tmp_path):
    posts = make_posts(20_000, start_s=1_600_000_000, end_s=1_600_000_100)
    topics = tmp_path / "topics.toml"
    topics.write_text('[topics]\nstays = "zorvex"\nchanges = "quillo"')
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    arguments = ["worker", *on_kafka, "--redis", redis_server.url, "--group", kafka_topic, "--topics", topics]
    workers = [moodwire.start(*arguments) for _ in range(2)]
    serve = moodwire.start("serve", "--redis", redis_server.url, "--port", 0)
    ingest = moodwire.start("ingest", "-", *on_kafka, "--retime", stdin=subprocess.PIPE)

    def send(part):
        ingest.process.stdin.write("".join(json.dumps(post) + "\n" for post in part).encode())
        ingest.process.stdin.flush()

    send(posts[:1000])
    wait_until(
        lambda: serve.json("/api/summary")["counted"] == 1000 and all(w.get("/readyz").ok for w in workers)
    )
    topics.write_text('[topics]\nstays = "zorvex"\nchanges = "quillo OR"')
    workers[0].wait_for_log("keeping the old topics: topic 'changes': a word is missing")
    topics.write_text('[topics]\nstays = "zorvex"\nchanges = "quillo OR bus"')
    sent = 1000
    while serve.json("/api/summary")["queries"]["changes"] == "quillo" and sent < 15_000:
        send(posts[sent : sent + 50])
        sent += 50
        time.sleep(0.05)
    wait_until(lambda: serve.json("/api/summary")["queries"]["changes"] == "quillo OR bus")
    send(posts[sent:])
    ingest.process.stdin.close()

    wait_until(lambda: serve.json("/api/summary")["counted"] == 20_000)
    counted = serve.json("/api/summary")["topics"]
    assert counted["stays"]["posts"] == sum("Zorvex" in post["text"] for post in posts)
    after, since_the_edit = (
        sum("Zorvex" not in post["text"] for post in posts[first:]) for first in (sent, 1000)
    )
    assert after <= counted["changes"]["posts"] <= since_the_edit


def test_each_match_reaches_the_scored_topic_under_a_key_that_a_rebuild_repeats(
    moodwire, kafka, kafka_topic, redis_server, tmp_path
):
    now_s = int(time.time())
    posts = make_posts(200, start_s=now_s - 60, end_s=now_s)
    notice = {"deletes": True, "source": "test", "id": "gone"}
    file = write_lines(tmp_path / "posts.jsonl", [*posts, notice])
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    topics = ["--topic", "all=*", "--topic", "zorvex"]
    moodwire.run("ingest", file, *on_kafka)
    moodwire.start(
        "worker", *on_kafka, *topics, "--redis", redis_server.url, "--scored-topic", f"{kafka_topic}.scored"
    )
    moodwire.run("replay", file, *topics, "--posts", "--out", "out")
    replayed = pl.read_parquet(tmp_path / "out/scored_posts.parquet")
    wait_until(lambda: redis_server.client.hget("moodwire:totals", "read") == "201")

    options = {
        "bootstrap_servers": kafka.address,
        "auto_offset_reset": "earliest",
        "consumer_timeout_ms": 90_000,
    }
    with closing(KafkaConsumer(f"{kafka_topic}.scored", **options)) as consumer:

        def read_once():
            records = {r.key: json.loads(r.value) for r in islice(consumer, len(replayed) + 1)}
            assert [record for record in records.values() if "topic" not in record] == [notice]
            return {key: record for key, record in records.items() if "topic" in record}

        first = read_once()
        redis_server.client.flushall()
        assert read_once() == first
    columns = ["topic", "id", "source", "text", "lang", "label"]
    scored = pl.DataFrame(list(first.values())).sort("topic", "id")
    assert scored[columns].rows() == replayed.sort("topic", "id")[columns].rows()
    assert (scored["score"] - replayed.sort("topic", "id")["score"]).abs().max() < 1e-3
