"""What topics cost: counting with 10 and 1,000, then /metrics and the page with 1,000 and a week."""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import polars as pl

from moodwire.model import Classifier
from support.commands import Commands
from support.monitors import Monitor
from support.servers import Redis, wait_until

FORMS = ("{0} OR #{1}", "{0} NOT {1}", '{0} OR "{1} {2}"', "{0} OR {1} NEAR/3 {2}", "{0}*")


def queries(words):
    """A third of the words are the topics' own, and the rest fill the other places of FORMS."""
    third = len(words) // 3
    return [FORMS[n % len(FORMS)].format(*words[n::third]) for n in range(third)]


def named(queries):
    return [f"t{number}={query}" for number, query in enumerate(queries)]


def counting_cost(posts, thousand):
    """Decoding, matching, scoring and tallying. With `*`, the same posts match whatever the topics."""
    absent = queries([f"brand{number}x" for number in range(2970)])
    cases = {
        "10 topics": thousand[:10],
        "those and 990 that match nothing": thousand[:10] + absent,
        "10 topics and *": [*thousand[:10], "*"],
        "1,000 topics and *": [*thousand, "*"],
    }
    records, costs_us = (
        [part.write_ndjson().encode() for part in posts.iter_slices(10_000)],
        defaultdict(list),
    )
    with TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        for name, chosen in list(cases.items()) * 3:
            redis.client.flushall()
            classifier = Classifier()
            classifier.score(["hello"])  # Loads the tokenizer.
            monitor, began_s = Monitor(redis.url, classifier, named(chosen)), time.process_time()
            for record in records:
                monitor.count([record])
            costs_us[name].append((time.process_time() - began_s) / len(posts) * 1e6)
    for name, each in costs_us.items():
        print(f"{name}: {median(each):.1f} µs a post")


def serving_cost(posts, thousand):
    now_s, week_s = int(time.time()), 7 * 86_400
    posts = posts.with_columns(created_at=now_s - pl.int_range(pl.len()) * week_s // pl.len())
    with TemporaryDirectory() as folder, Redis(Path(folder)) as redis, Commands(Path(folder)) as moodwire:
        monitor = Monitor(redis.url, Classifier(), named(thousand))
        for part in posts.iter_slices(10_000):
            monitor.count([part.write_ndjson().encode()])
        buckets, memory = redis.client.keys("moodwire:bucket:*"), redis.client.info()["used_memory"]
        print(f"{len(buckets):,} buckets; Redis holds {memory / 1e6:.0f} MB")
        serve = moodwire.start("serve", "--redis", redis.url, "--port", 0)
        wait_until(
            lambda: monitor.count([]) is not None and "moodwire_shift_open{" in serve.get("/metrics").text,
            300,
        )
        for path in (
            "/metrics",
            "/api/overview",
            "/api/summary",
            "/api/windows",
            f"/api/series?topic=t0&start_s={now_s - week_s}",
        ):
            times_s = []
            for _ in range(7):
                monitor.count([posts.sample(500).drop("id", "created_at").write_ndjson().encode()])
                began_s = time.monotonic()
                size = len(serve.get(path).content)
                times_s.append(time.monotonic() - began_s)
            print(f"{path}: median {median(times_s):.2f} s, worst {max(times_s):.2f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--posts", type=int, default=500_000, help="A fifth of them for the counting.")
    options = parser.parse_args()
    real = corpus.real_posts(options.data, options.posts, seed=3)
    topics = queries(corpus.topic_words(real, 3000))
    counting_cost(real.head(options.posts // 5), topics)
    serving_cost(real, topics)
