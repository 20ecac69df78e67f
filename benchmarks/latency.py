"""The time from a post's being sent to Kafka until the API shows it: idle, and at a given load."""

import argparse
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus
import numpy as np
import requests
from kafka import KafkaProducer
from stream import Stream

from support.servers import wait_until

COLD_S = 2  # A new worker knows no words yet.


def latencies_s(producer, page, records, posts_a_record, every_s):
    """Sends a record at each tick, and asks the API in between. The delay of asking is included."""
    session = requests.Session()

    def counted():
        return session.get(f"{page}/api/summary").json()["counted"]

    before, sent_at_s, seen_at_s, began_s = counted(), [], [], time.monotonic()
    while len(seen_at_s) < len(records):
        while len(sent_at_s) < min(len(records), (time.monotonic() - began_s) / every_s):
            sent_at_s.append(time.monotonic())
            producer.send("posts", records[len(sent_at_s) - 1], partition=0)  # One partition keeps the order.
        time.sleep(0.01)
        if len(seen_at_s) < len(sent_at_s):
            seen = (counted() - before) // posts_a_record
            seen_at_s += [time.monotonic()] * (seen - len(seen_at_s))
    return np.subtract(seen_at_s, sent_at_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--rate", type=int, required=True, help="Posts a second: half of a worker's full load."
    )
    options = parser.parse_args()
    posts = corpus.real_posts(options.data, 15 * options.rate // 500 * 500 + 200, seed=2)
    topics = [
        argument for word in ["all=*", *corpus.topic_words(posts, 100)] for argument in ("--topic", word)
    ]
    with (
        TemporaryDirectory() as folder,
        Stream(Path(folder)) as stream,
        closing(KafkaProducer(bootstrap_servers=stream.kafka.address)) as producer,
    ):
        producer.partitions_for("posts")
        worker = stream.moodwire.start(
            "worker", "--kafka", stream.kafka.address, "--redis", stream.redis.url, *topics
        )
        serve = stream.moodwire.start("serve", "--redis", stream.redis.url, "--port", 0)
        wait_until(
            lambda: (
                "moodwire_worker_partitions 12.0" in worker.get("/metrics").text and serve.get("/readyz").ok
            )
        )
        for name, part, size, every_s in (
            ("idle", posts.head(200), 1, 0.1),
            (f"{options.rate:,} posts a second", posts.slice(200), 500, 500 / options.rate),
        ):
            records = [each.write_ndjson().encode() for each in part.iter_slices(size)]
            all_ms = latencies_s(producer, serve.url, records, size, every_s) * 1000
            for span, times_ms in (("all", all_ms), ("warm", all_ms[int(COLD_S / every_s) :])):
                p50, p99 = np.percentile(times_ms, [50, 99])
                print(f"{name}, {span}: median {p50:.0f} ms, p99 {p99:.0f} ms, of {len(times_ms)} records")


if __name__ == "__main__":
    main()
