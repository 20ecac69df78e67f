"""One topic's counts, by hour and label, by every way that there is to get them."""

import json
import time
from collections import Counter
from datetime import datetime

import polars as pl
import requests

from moodwire.monitor.history.store import History
from support.servers import wait_until

LABELS = ("negative", "neutral", "positive", "unscored")
TOKEN = "made-up-token-for-the-tests"


class Answers:
    """`file` holds `posts` different dated posts, from the last 80 days."""

    def __init__(self, moodwire, file, posts, query):
        self._moodwire, self._file, self._posts, self._query = moodwire, file, posts, query
        self._topic = ["--topic", f"early={query}"]

    def from_the_file(self):
        out = self._moodwire.folder / "replayed"
        self._moodwire.run("replay", self._file, *self._topic, "--every", "1h", "--out", out)
        hours = pl.read_parquet(out / "timeseries.parquet").with_columns(
            start_s=pl.col("start").dt.epoch("s")
        )
        explore = self._moodwire.start("explore", self._file, "--port", 0)
        self._add_topic(explore)
        answers = {"replay": _counts(hours.to_dict()), "explore": _hours(explore, "late")}
        explore.close()
        return answers

    def in_watch(self):
        folder = self._moodwire.folder / "watched"
        watch = self._moodwire.start("watch", self._file, *self._topic, "--data-dir", folder, "--port", 0)
        watch.wait_for_log("the sources have ended")
        self._add_topic(watch)
        answers = self._counted(watch, folder, "watch")
        watch.close()
        return answers

    def through_kafka(self, kafka, topic, redis):
        """With two `keep`s, of which one is killed, and a `serve` that is killed as it begins to recount."""
        start, history = self._moodwire.start, History(str(self._moodwire.folder / "kept"))
        on_kafka = ["--kafka", kafka.address, "--kafka-topic", topic]
        lines = self._file.read_text(encoding="utf-8").splitlines(keepends=True)
        self._moodwire.run("ingest", "-", *on_kafka, stdin="".join(lines[: len(lines) // 2]))
        keeps = [start("keep", *on_kafka, "--history", history.location, "--metrics-port", 0) for _ in "ab"]
        start("worker", *on_kafka, *self._topic, "--redis", redis.url, "--group", topic, "--metrics-port", 0)
        serve = ["serve", "--redis", redis.url, "--history", history.location, "--port", 0]
        first = start(*serve, env={"MOODWIRE_TOKEN": TOKEN})
        wait_until(lambda: all("moodwire_ready 1.0" in keep.get("/metrics").text for keep in keeps))
        wait_until(lambda: first.json("/api/summary")["counted"])

        ingest = start("ingest", self._file, *on_kafka)  # Its first half for the second time.
        wait_until(lambda: history.status().posts > len(lines) // 2 or history.duplicates.latest().files)
        keeps[0].kill()
        self._add_topic(first)
        time.sleep(0.7)
        first.kill()
        second = start(*serve)
        assert ingest.process.wait(120) == 0
        wait_until(lambda: history.status().posts >= self._posts <= second.json("/api/summary")["counted"])
        answers = self._counted(second, history.location, "Kafka")
        ids = history.posts.read(history.posts.latest().files, "id")["id"]
        assert len(ids) == ids.n_unique() == self._posts
        assert keeps[1].stop() == 0
        return answers

    def _add_topic(self, server):
        """The brackets make it another topic, with no counts of its own."""
        headers = {"Authorization": f"Bearer {TOKEN}"}
        query = {"query": f"({self._query})"}
        requests.put(
            f"{server.url}/api/topics/late", json=query, headers=headers, timeout=120
        ).raise_for_status()

    def _counted(self, server, location, where):
        def is_recounted():
            topics = {topic["name"]: topic["coverage"] for topic in server.json("/api/topics")}
            return topics["late"] == topics["early"] and not server.json("/api/summary")["status"]["recounts"]

        wait_until(is_recounted, 300)
        printed = self._moodwire.run("search", self._query, "--history", location).stdout
        posts = map(json.loads, printed.split("\n")[:-1])
        return {
            f"{where}, from the start": _hours(server, "early"),
            f"{where}, added afterwards": _hours(server, "late"),
            f"{where}, search": Counter(
                (int(datetime.fromisoformat(post["created_at"]).timestamp()) // 3600 * 3600, post["label"])
                for post in posts
            ),
        }


def _hours(server, topic):
    now_s = int(time.time())
    span = {"start_s": now_s - 80 * 86_400, "end_s": now_s, "every_s": 3600}
    return wait_until(lambda: _counts(server.json("/api/series", topic=topic, **span)["points"]), 300)


def _counts(columns):
    cells = (
        (start_s, label, n)
        for label in LABELS
        for start_s, n in zip(columns["start_s"], columns[label], strict=True)
    )
    return Counter({(start_s, label): n for start_s, label, n in cells if n})
