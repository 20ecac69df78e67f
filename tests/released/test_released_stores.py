"""What the release stored opens whole, and is gone on from without counting anything twice."""

import time

import pytest

from support.servers import wait_until
from support.streams import make_posts, write_lines

TOPICS = ["--topic", "all=*", "--topic", "zorvex"]
POSTS_A_FILE = 300


class Files:
    """A log with ids, a log without, and a table without, each of which can grow."""

    def __init__(self, folder):
        now_s = int(time.time())
        self.paths = [folder / name for name in ("ids.jsonl", "plain.jsonl", "table.csv")]
        self._posts = [
            make_posts(POSTS_A_FILE, start_s=now_s - 30 * 3600, end_s=now_s - 60, seed=seed)
            for seed in range(3)
        ]

    def write(self, count):
        with_ids, plain, table = (posts[:count] for posts in self._posts)
        write_lines(self.paths[0], with_ids)
        write_lines(
            self.paths[1], [{"text": post["text"], "created_at": post["created_at"]} for post in plain]
        )
        rows = "".join(f'{post["created_at"]},"{post["text"]}"\n' for post in table)
        self.paths[2].write_text("date,text\n" + rows, encoding="utf-8")
        return self.paths


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def stored(server):
    """The totals, the hours that have posts, and the examples."""
    summary, now_s = server.json("/api/summary"), int(time.time())
    span = {"topic": "zorvex", "start_s": now_s - 2 * 86_400, "end_s": now_s}
    points = server.json("/api/series", every_s=3600, **span)["points"]
    hours = zip(points["start_s"], points["posts"], points["negative"], strict=True)
    return {
        "counted": summary["counted"],
        "topics": summary["topics"],
        "hours": [hour for hour in hours if hour[1]],
        "examples": sorted(post["text"] for post in server.json("/api/examples", limit=100, **span)),
    }


def assert_same_counts(found, expected):
    for name, counts in expected["topics"].items():
        assert counts.items() <= found["topics"][name].items()
    assert (found["counted"], found["hours"]) == (expected["counted"], expected["hours"])


def test_a_redis_store_kafka_records_and_cursors(
    release, released, moodwire, files, kafka, kafka_topic, redis_server
):
    on_kafka, on_redis = (
        ["--kafka", kafka.address, "--kafka-topic", kafka_topic],
        ["--redis", redis_server.url],
    )
    model = ["--model", release / "model/shipped"]
    worker = ["worker", *on_kafka, *on_redis, *TOPICS, *model, "--group", kafka_topic, "--metrics-port", 0]

    released.run("ingest", *files.write(100), *on_kafka)
    old_worker, old_serve = released.start(*worker), released.start("serve", *on_redis, "--port", 0)
    wait_until(lambda: old_serve.json("/api/summary")["counted"] == 300)
    then = stored(old_serve)
    assert (old_worker.stop(), old_serve.stop()) == (0, 0)
    released.run("ingest", *files.write(200), *on_kafka)  # These records wait in Kafka for the new worker.

    serve = moodwire.start("serve", *on_redis, *model, "--port", 0)
    assert_same_counts(stored(serve), then)
    assert stored(serve)["examples"] == then["examples"] != []

    moodwire.start(*worker)
    for arguments in (files.paths, files.write(300), [files.paths[0], "--from-start"]):
        moodwire.run("ingest", *arguments, *on_kafka)
    sent = released.run("replay", *on_kafka, "--out", "all-records")
    assert "counted 900 posts" in sent.stdout
    wait_until(lambda: serve.json("/api/summary")["dropped"].get("duplicate", 0) >= 300)
    wait_until(lambda: serve.json("/api/summary")["counted"] >= 900)
    wait_until(lambda: not serve.json("/api/summary")["status"]["stale"])
    assert serve.json("/api/summary")["topics"]["all"]["posts"] == 900


def test_a_watch_folder(release, released, moodwire, files):
    watch = ["watch", *files.write(200), *TOPICS, "--model", release / "model/shipped", "--port", 0]

    def watched(commands):
        running = commands.start(*watch)
        running.wait_for_log("the sources have ended")
        found = stored(running) | {"folder": running.wait_for_log(r"keeping the counts\D* in (\S+)")[1]}
        assert running.stop() == 0
        return found

    then, now = watched(released), watched(moodwire)
    assert (then["counted"], now["folder"]) == (600, then["folder"])
    assert_same_counts(now, then)
    assert now["examples"] == then["examples"] != []

    files.write(300)
    assert watched(moodwire)["topics"]["all"]["posts"] == 900
