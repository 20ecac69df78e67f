"""A whole deployment to break, and the check that its counts are still exact."""

import json
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime

import polars as pl
from kafka import KafkaAdminClient

from moodwire.monitor.topics.config import load_topics
from support.commands import Commands
from support.proxy import LossyProxy
from support.servers import Kafka, Redis, wait_until
from support.streams import make_posts, write_lines

TOPICS = ["all=*", "zorvex", "late=bus NEAR/2 (terrible OR awful)"]
RETENTION_S = {5: 15 * 60, 60: 25 * 3600, 3600: 90 * 86_400}
MARKS = {"negative": "-", "neutral": "=", "positive": "+", "unscored": "?"}


class Rig(ExitStack):
    def __init__(self, folder, posts_a_file):
        super().__init__()
        self.folder, self._posts_a_file = folder, posts_a_file
        self.kafka = self.enter_context(Kafka(folder / "kafka"))
        settings = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"]
        self.redis = self.enter_context(Redis(folder / "redis", *settings))
        self.proxy = self.enter_context(LossyProxy(self.redis.port))
        self.moodwire = self.enter_context(Commands(folder))
        self.files, self.workers, self._files_made = [], [], 0
        self._topics = [argument for topic in TOPICS for argument in ("--topic", topic)]
        self.serve = self.moodwire.start("serve", "--redis", self.redis.url, "--port", 0)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.kafka.address))

    def add_worker(self):
        arguments = [
            "--kafka",
            self.kafka.address,
            "--redis",
            self.proxy.url,
            "--metrics-port",
            0,
            *self._topics,
        ]
        self.workers.append(self.moodwire.start("worker", *arguments))

    def new_file(self, *, counts=True):
        """Posts of the last minutes, hours or weeks, in turn. Returns the file and its span in seconds."""
        self._files_made += 1
        span_s, now_s = (300, 20 * 3600, 30 * 86_400)[self._files_made % 3], int(time.time())
        posts = make_posts(self._posts_a_file, start_s=now_s - span_s, end_s=now_s, seed=self._files_made)
        file = write_lines(self.folder / f"posts-{self._files_made}.jsonl", posts)
        if counts:
            self.files.append(file)
        return file, span_s

    def start_ingest(self, file, *options):
        return self.moodwire.start("ingest", file, "--kafka", self.kafka.address, "--partitions", 4, *options)

    def ingest(self, file, *options):
        ingest = self.start_ingest(file, *options)
        assert ingest.process.wait(300) == 0, ingest.log

    def read(self):
        return int(self.redis.client.hget("moodwire:totals", "read") or 0)

    def replay(self, *arguments):
        self.moodwire.run("replay", *arguments, "--out", "replayed")
        return json.loads((self.folder / "replayed/summary.json").read_text())

    def items_in_kafka(self):
        return self.replay("--kafka", self.kafka.address, "--topic", "nothing")["read"]

    def settle(self):
        """Waits until the workers have read all that was sent."""
        sent_s = time.time()

        def has_caught_up():
            until = self.serve.json("/api/summary")["status"]["counted_until"]
            return until and datetime.fromisoformat(until).timestamp() > sent_s + 1

        wait_until(has_caught_up, timeout_s=600, what="catching up")

    def check(self, items_read):
        """Every retained bucket, and the books, against a replay of the files. Returns the cells compared."""
        self.settle()
        live, replayed = self.serve.json("/api/summary"), self.replay(*self.files, *self._topics, "--posts")
        assert (live["counted"], live["topics"]) == (replayed["counted"], replayed["topics"])
        assert live["read"] == items_read == live["counted"] + sum(live["dropped"].values())
        assert live["dropped"].keys() <= {"duplicate"}

        stored = self._stored_cells()
        now_s = time.time()  # Taken after the reading, so that no bucket compared can have expired during it.
        expected, found = (
            {cell: posts for cell, posts in cells.items() if cell[1] + RETENTION_S[cell[0]] > now_s}
            for cells in (self._replayed_cells(), stored)
        )
        assert found == expected
        assert all(worker.process.poll() is None for worker in self.workers)
        return len(expected)

    def _stored_cells(self):
        keys = list(self.redis.client.scan_iter("moodwire:bucket:*", count=10_000))
        commands = self.redis.client.pipeline(transaction=False)
        for key in keys:
            commands.hgetall(key)
        return {
            (int(width_s), int(start_s), topic, field): int(posts)
            for key, cells in zip(keys, commands.execute(), strict=True)
            for width_s, start_s, topic in [key.split(":")[2:]]
            for field, posts in cells.items()
        }

    def _replayed_cells(self):
        keys = {topic.name: topic.key for topic in load_topics(TOPICS)}
        posts = pl.read_parquet(self.folder / "replayed/scored_posts.parquet")
        rows = posts.select("topic", pl.col("created_at").dt.epoch("s"), "lang", "label").iter_rows()
        return Counter(
            (width_s, time_s - time_s % width_s, keys[topic], lang + MARKS[label])
            for topic, time_s, lang, label in rows
            for width_s in RETENTION_S
        )
