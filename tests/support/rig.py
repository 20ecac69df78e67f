"""A whole deployment to break, and the check that its counts are still exact."""

import json
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime

import polars as pl
import requests
from deltalake import DeltaTable
from kafka import KafkaAdminClient
from kafka.admin import NewTopic

from moodwire.monitor.topics.config import load_topics
from support.commands import Commands
from support.proxy import LossyProxy
from support.servers import KafkaCluster, Redis, wait_until
from support.streams import make_posts, write_lines

TOPICS = ["all=*", "zorvex", "late=bus NEAR/2 (terrible OR awful)"]
RETENTION_S = {5: 15 * 60, 60: 25 * 3600, 3600: 90 * 86_400}
MARKS = {"negative": "-", "neutral": "=", "positive": "+", "unscored": "?"}
REDIS_SETTINGS = [
    "--appendonly",
    "yes",
    "--auto-aof-rewrite-percentage",
    "0",
    "--repl-diskless-sync-delay",
    "0",
]
TOKEN = "the-fault-run"


def _options(topics):
    return [argument for topic in topics for argument in ("--topic", topic)]


class Rig(ExitStack):
    def __init__(self, folder, *, posts_a_file, id_horizon, brokers):
        super().__init__()
        self.folder, self._posts_a_file, self._id_horizon = folder, posts_a_file, id_horizon
        self.kafka = self.enter_context(KafkaCluster(folder / "kafka", brokers))
        self.redis, self.spare_redis = (
            self.enter_context(Redis(folder / name, *REDIS_SETTINGS)) for name in ("redis-1", "redis-2")
        )
        self.proxy = self.enter_context(LossyProxy(self.redis.port))
        self.moodwire = self.enter_context(Commands(folder))
        self.files, self.workers, self.keeps, self._files_made = [], [], [], 0
        self.topics = list(TOPICS)
        with self.admin() as admin:  # As before Kafka 4, it takes whatever timestamp a producer gives.
            lax = {"message.timestamp.after.max.ms": str(2**63 - 1)}
            admin.create_topics([NewTopic("posts", 4, brokers, topic_configs=lax)])
        self.start_serve()

    def start_serve(self, prelude=None):
        arguments = ["--redis", self.proxy.url, "--history", "history", "--port", 0]
        self.serve = self.moodwire.start("serve", *arguments, env={"MOODWIRE_TOKEN": TOKEN}, prelude=prelude)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.kafka.address))

    def add_worker(self):
        arguments = ["--kafka", self.kafka.address, "--redis", self.proxy.url, "--metrics-port", 0]
        prelude = f"from moodwire.monitor.counts import ids; ids.ID_HORIZON = {self._id_horizon}"
        self.workers.append(self.moodwire.start("worker", *arguments, *_options(TOPICS), prelude=prelude))

    def start_keep(self, prelude=None):
        arguments = ["--kafka", self.kafka.address, "--history", "history", "--metrics-port", 0]
        return self.moodwire.start("keep", *arguments, prelude=prelude)

    def add_topic(self, name, query):
        self.topics.append(f"{name}={query}")
        url, headers = f"{self.serve.url}/api/topics/{name}", {"Authorization": f"Bearer {TOKEN}"}
        wait_until(lambda: requests.put(url, json={"query": query}, headers=headers, timeout=30).ok)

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
        """Waits until the workers and the history have all that was sent."""
        sent_s = time.time()

        def has_caught_up():
            status = self.serve.json("/api/summary")["status"]
            untils = [status["counted_until"], status["history"]["until"]]
            return all(until and datetime.fromisoformat(until).timestamp() > sent_s + 1 for until in untils)

        wait_until(has_caught_up, timeout_s=600, what="catching up")

    def wait_for_recounts(self):
        """Until the live totals of every topic, also of those added on the way, are a replay's."""
        replayed = self.replay(*self.files, *_options(self.topics), "--posts")

        def agrees():
            live = self.serve.json("/api/summary")
            assert (live["counted"], live["topics"]) == (replayed["counted"], replayed["topics"])
            return live

        return wait_until(agrees, timeout_s=180)

    def check(self, items_read):
        """Every retained bucket, the books and the history against a replay. Returns the cells compared."""
        self.settle()
        live = self.wait_for_recounts()
        assert live["read"] == items_read == live["counted"] + sum(live["dropped"].values())
        assert live["dropped"].keys() <= {"duplicate"}

        stored = self._stored_cells()
        now_s = time.time()  # Taken after the reading, so that no bucket compared can have expired during it.
        expected, found = (
            {cell: posts for cell, posts in cells.items() if cell[1] + RETENTION_S[cell[0]] > now_s}
            for cells in (self._replayed_cells(), stored)
        )
        assert found == expected

        kept = pl.read_parquet(DeltaTable(self.folder / "history").file_uris(), columns=["id"])["id"]
        sent = pl.concat(pl.read_ndjson(file)["id"] for file in self.files)
        assert kept.sort().equals(sent.sort())
        assert all(each.process.poll() is None for each in [*self.workers, *self.keeps])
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
        keys = {topic.name: topic.key for topic in load_topics(self.topics)}
        posts = pl.read_parquet(self.folder / "replayed/scored_posts.parquet")
        rows = posts.select("topic", pl.col("created_at").dt.epoch("s"), "lang", "label").iter_rows()
        return Counter(
            (width_s, time_s - time_s % width_s, keys[topic], lang + MARKS[label])
            for topic, time_s, lang, label in rows
            for width_s in RETENTION_S
        )
