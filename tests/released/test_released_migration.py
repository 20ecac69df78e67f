"""The move from store format 1 to 2, while a released worker is still running."""

import time

from moodwire.monitor.pipeline.buckets import DAY_S
from support.monitors import Monitor
from support.servers import wait_until
from support.streams import make_posts, write_lines


def test_the_old_worker_stops_and_what_it_counted_is_known(
    released, shipped_classifier, kafka, kafka_topic, redis_server, tmp_path
):
    now_s, on_kafka = int(time.time()), ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    posts = [post | {"author": "gone"} for post in make_posts(200, start_s=now_s - DAY_S, end_s=now_s)]
    stray = {"id": "old", "source": "test", "text": "a stray", "created_at": now_s - 80 * DAY_S}
    released.run("ingest", write_lines(tmp_path / "posts.jsonl", [*posts, stray]), *on_kafka)
    old = released.start(
        "worker", *on_kafka, "--redis", redis_server.url, "--group", kafka_topic, "--metrics-port", 0
    )
    wait_until(lambda: redis_server.client.hget("moodwire:totals", "counted") == "201")

    monitor = Monitor(redis_server.url, shipped_classifier, replaces="*")
    assert (old.process.wait(60), "upgrade moodwire" in old.log) == (1, True)
    assert monitor.count([*posts, stray, {"id": "new", "text": "new"}])["counted"] == 1
    coverage = monitor.state().coverage
    assert (coverage.share(now_s - DAY_S, now_s), coverage.share(now_s - 79 * DAY_S, now_s - 2 * DAY_S)) == (
        1,
        0,
    )

    assert len(monitor.view.examples("all", now_s - DAY_S, now_s, 100)) == 100
    monitor.count([{"deletes": True, "source": "test", "author": "gone"}])
    assert monitor.view.examples("all", now_s - DAY_S, now_s, 100) == []
