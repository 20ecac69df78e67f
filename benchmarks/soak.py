"""20 million posts with ever-new words, ids and hashtags: do a worker and Redis stay flat?"""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from stream import memory_mb

from support.commands import Commands
from support.servers import Kafka, Redis, wait_until
from support.streams import make_posts

STEP = 100_000
SYLLABLES = ["ka", "ro", "mi", "te", "su", "la", "no", "vi", "de", "zu"]


def fresh_lines(sentences, first):
    serial = pl.int_range(first, first + STEP).cast(pl.String)
    word = serial.str.replace_many(list("0123456789"), SYLLABLES)
    text = pl.format("{} {} #tag{} @user{} https://example.org/{}", "text", word, serial, serial, serial)
    return sentences.select(text=text, id=serial, source=pl.lit("soak")).write_ndjson().encode()


def soak(folder, posts):
    sentences = pl.DataFrame(make_posts(STEP, start_s=0, end_s=0))
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis, Commands(folder) as moodwire:
        topics = ["--topic", "all=*", "--topic", "zorvex", "--topic", "tags=#tag1*"]
        worker = moodwire.start("worker", "--kafka", kafka.address, "--redis", redis.url, *topics)
        ingest = moodwire.start("ingest", "-", "--kafka", kafka.address, stdin=subprocess.PIPE)
        began_s = time.monotonic()
        print("million posts\tworker MB\tat most\tingest MB at most\tRedis MB\tat most")
        for first in range(0, posts, STEP):
            ingest.process.stdin.write(fresh_lines(sentences, first))
            ingest.process.stdin.flush()
            if (sent := first + STEP) % (posts // 10) == 0:
                wait_until(
                    lambda sent=sent: int(redis.client.hget("moodwire:totals", "counted") or 0) == sent, 1800
                )
                memory = redis.client.info("memory")
                row = (
                    sent // 10**6,
                    memory_mb(worker.process, "VmRSS"),
                    memory_mb(worker.process),
                    memory_mb(ingest.process),
                    memory["used_memory"] // 10**6,
                    memory["used_memory_peak"] // 10**6,
                )
                print(*row, sep="\t", flush=True)
        print(f"{(time.monotonic() - began_s) / 60:.0f} minutes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=20)
    with TemporaryDirectory() as scratch:
        soak(Path(scratch), parser.parse_args().millions * 10**6)
