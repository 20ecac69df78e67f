"""What the store costs a post, in Redis's CPU time and memory, on real posts with 100 topics and `*`."""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import polars as pl

from moodwire.ingest import wire
from moodwire.ingest.progress import Move, Progress
from moodwire.model import Classifier
from support.monitors import Monitor
from support.servers import Redis

BATCH_POSTS = 40_000  # A worker's, under a backlog.


def redis_cpu_s(client):
    info = client.info("cpu")
    return info["used_cpu_sys"] + info["used_cpu_user"]


def run(redis, classifier, posts, batches):
    """Redis's microseconds a post, from an empty store."""
    redis.client.flushall()
    monitor = Monitor(redis.url, classifier, [*corpus.topic_words(posts, 100), "all=*"])
    items, began_s = wire.decode(posts.write_ndjson().encode().splitlines()), redis_cpu_s(redis.client)
    for number in range(batches):
        now_ms = int(time.time() * 1000)
        batch = items.with_columns(
            id=pl.col("id") + f"-{number}",
            created_at_ms=now_ms - pl.int_range(pl.len()) * 1000 // pl.len(),
            arrived_at_ms=now_ms,
        )
        monitor.counting.count(batch, Progress((Move("partition", None, None, now_ms),), ("partition",)))
    return (redis_cpu_s(redis.client) - began_s) / (batches * len(items)) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--batches", type=int, default=75)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    posts, classifier = corpus.real_posts(options.data, BATCH_POSTS), Classifier(device="cpu")
    with TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        times_us = [run(redis, classifier, posts, options.batches) for _ in range(options.runs)]
        memory_mb = redis.client.info("memory")["used_memory"] / 1e6
    print(f"{options.batches * BATCH_POSTS:,} posts: {median(times_us):.2f} µs a post, {memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
