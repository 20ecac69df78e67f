"""The history's speed and upkeep, on real posts. See docs/speed.md.

PYTHONPATH=tests python benchmarks/history.py week DATA FOLDER   # builds FOLDER once, then searches it
PYTHONPATH=tests python benchmarks/history.py watch DATA
PYTHONPATH=tests python benchmarks/history.py keep DATA
PYTHONPATH=tests python benchmarks/history.py month DATA
PYTHONPATH=tests python benchmarks/history.py agree DATA
"""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl
import psutil
import requests
from commands import show
from corpus import real_posts
from stream import Stream, cpu_s, memory_mb

from moodwire.ingest.items import ITEM_SCHEMA
from moodwire.ingest.progress import Move, Progress
from moodwire.model import Classifier
from moodwire.monitor.history import table
from moodwire.monitor.history.retention import Retention
from moodwire.monitor.history.search import Search, Selection
from moodwire.monitor.history.store import History
from moodwire.monitor.history.upkeep import Upkeep
from moodwire.monitor.history.writer import HistoryWriter
from moodwire.monitor.topics.config import Topic
from support.commands import MOODWIRE, Commands
from support.one_answer import Answers

DAY_MS = 86_400_000
START_MS = 20_000 * DAY_MS
DISTINCT_TEXTS = 1_000_000
BRAND_SHARE = 0.003
WATCH_QUESTIONS = (
    "/api/series?topic=all&every_s=3600",
    "/api/posts?topic=all",
    "/api/posts?topic=all&label=negative",
    "/api/posts?topic=all&sort=score&label=negative",
    "/api/posts?topic=all&q={brand}",
    "/api/posts?topic=all&q=the",
    "/api/breakdown?topic=all",
    "/api/preview?q={brand}",
)

data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))


class Posts:
    """The corpora's texts, again and again under new ids, with authors and links."""

    def __init__(self, data):
        self.texts = real_posts(data, DISTINCT_TEXTS)["text"]
        self._made, self._random = 0, np.random.default_rng(0)

    def brand(self):
        """The word whose share of the posts is nearest to a well-known brand's."""
        words = self.texts.head(200_000).str.to_lowercase().str.extract_all(r"\b[a-z]{6,}\b").list.unique()
        counts = words.explode().drop_nulls().value_counts()
        return counts.sort((pl.col("count").cast(pl.Int64) - 200_000 * BRAND_SHARE).abs(), "text")["text"][0]

    def items(self, size, start_ms, end_ms):
        """As the pipeline would have timed them, but for the hash, which is drawn to save time."""
        rows = np.arange(self._made, self._made + size)
        self._made += size
        hashes = self._random.integers(0, 2**63, size, np.uint64) * np.uint64(2)
        items = pl.DataFrame(
            {
                "text": self.texts[rows % len(self.texts)],
                "hash": hashes,
                "time_ms": np.linspace(start_ms, end_ms, size, endpoint=False).astype(np.int64),
                "author": pl.Series(self._random.integers(0, 10**6, size)).cast(pl.String),
            }
        ).with_columns(id=pl.col("hash").cast(pl.String), author="user" + pl.col("author"))
        items = items.with_columns(
            url=pl.format("https://example.com/{}/{}", "author", "id"),
            source=pl.lit("benchmark"),
            created_at_ms="time_ms",
            arrived_at_ms=pl.lit(end_ms, pl.Int64),
            **dict.fromkeys(["repost", "deletes", "undated", "future"], False),
        )
        return items.with_columns(pl.lit(None, t).alias(n) for n, t in ITEM_SCHEMA.items() if n not in items)


def timed(work):
    wall_s, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - wall_s, time.process_time() - cpu


def in_new_process(work, *arguments):
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@click.group()
def main():
    pass


def build_week(data, folder, size):
    posts, writer = Posts(data), HistoryWriter(History(str(folder / "history")))
    edges_ms = np.linspace(START_MS, START_MS + 7 * DAY_MS, size // table.FILE_ROWS + 1).astype(int).tolist()
    for start_ms, end_ms in pairwise(edges_ms):
        writer.append(posts.items(table.FILE_ROWS, start_ms, end_ms), Progress(()), now_ms=end_ms)
    (folder / "brand").write_text(posts.brand())


def searched(location, brand, days=7):
    """The matches, wall and CPU seconds, the same for a first page of 50, and the peak memory in MB."""
    search = Search(History(location), Classifier(device="cpu"))
    selection = Selection([Topic("brand", brand)], START_MS + (7 - days) * DAY_MS)

    def first_page():
        frames, found = search.matches(selection), 0
        while found < 50:
            found += len(next(frames))

    first_page()  # A server has its model and its prefilter ready.
    page = timed(first_page)[1:]
    whole = timed(lambda: sum(map(len, search.matches(selection))))
    return *whole, *page, memory_mb(psutil.Process())


def scanned(location, brand):
    """polars alone finds the posts that hold the word in any case, and the model scores them."""
    history, classifier = History(location), Classifier(device="cpu")
    classifier.score(["Its tokenizer loads on first use"])
    posts = history.posts.scan(*history.posts.latest().files)
    scan = posts.filter(pl.col("text").str.contains(f"(?i){brand}"))
    found, *scanning = timed(lambda: scan.collect(engine="streaming")["text"])
    _, *scoring = timed(lambda: classifier.score_texts(found))
    return len(found), *scanning, *scoring


@main.command()
@data_argument
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--posts", default=30_000_000)
@click.option("--runs", default=5)
def week(data, folder, posts, runs):
    """A brand's whole week, beside a bare scan of the same files."""
    if not (folder / "brand").exists():
        in_new_process(build_week, data, folder, posts)
    location, brand = str(folder / "history"), (folder / "brand").read_text()
    status = History(location).status()
    print(
        f"{status.posts:,} posts in {status.files} files, {status.bytes / 1e9:.2f} GB; the brand is {brand!r}"
    )
    pairs = [[in_new_process(work, location, brand) for work in (searched, scanned)] for _ in range(runs)]
    ours, bare = (
        [statistics.median(each) for each in zip(*side, strict=True)] for side in zip(*pairs, strict=True)
    )
    print(f"{ours[0]:,.0f} matches ({ours[0] / status.posts:.2%}); the bare scan finds {bare[0]:,.0f}")
    for n, clock in enumerate(("wall", "CPU"), 1):
        print(
            f"{clock}: search {ours[n]:.2f} s; bare scan {bare[n]:.2f} s + scoring {bare[n + 2]:.2f} s; "
            f"ratio {ours[n] / (bare[n] + bare[n + 2]):.2f}; first page {ours[n + 2]:.3f} s"
        )
    day_mb = in_new_process(searched, location, brand, 1)[5]
    print(f"peak memory: {ours[5]:.0f} MB for the week, {day_mb:.0f} MB for its last day")


@main.command()
@data_argument
@click.option("--posts", default=1_000_000)
@click.option("--days", default=80)
def watch(data, posts, days):
    """Questions, `search` and recounts, on the history of a `watch` that has read some days of posts."""
    made, end_s = Posts(data), int(time.time()) - 60
    brand, start_s = made.brand(), end_s - days * 86_400
    items = made.items(posts, start_s * 1000, end_s * 1000)
    with TemporaryDirectory() as name, Commands(folder := Path(name)) as commands:
        items.select("text", "id", "source", "author", "url", created_at="time_ms").write_ndjson(
            folder / "posts.jsonl"
        )
        running = commands.start(
            "watch", "posts.jsonl", "--data-dir", "kept", "--history-days", days + 1, "--port", 0
        )

        def report(name, work, *arguments):
            began_s, before_s = time.monotonic(), cpu_s(running.process)
            work(*arguments)
            wall_s, spent_s = time.monotonic() - began_s, cpu_s(running.process) - before_s
            print(f"| {name} | {wall_s:.2f} | {spent_s:.2f} | {memory_mb(running.process)} |", flush=True)

        def until_counted(topic, count):
            while running.json("/api/summary")["topics"][topic]["posts"] < count:
                time.sleep(0.25)

        def recount(topic, query, count):
            requests.put(f"{running.url}/api/topics/{topic}", json={"query": query}).raise_for_status()
            until_counted(topic, count)

        print("| | wall s | CPU s | MB |")
        report(f"watch reads {posts:,} posts", until_counted, "all", posts)
        span = f"start_s={start_s}&end_s={end_s}"
        for path in WATCH_QUESTIONS:
            asked = f"{path.format(brand=brand)}&{span}"
            report(path, lambda asked=asked: requests.get(running.url + asked).raise_for_status())
        for topic, query in (("brand", brand), ("common", "the")):
            search = ["search", query, "--history", folder / "kept"]
            show(f"search {query} --limit 20", [*MOODWIRE, *search, "--limit", 20])
            found = folder / "found.jsonl"
            show(f"search {query}", ["sh", "-c", 'exec "$@" > "$0"', found, *MOODWIRE, *search])
            count = pl.scan_ndjson(found).select(pl.len()).collect().item()
            report(f"a recount of {query}, {count:,} matches", recount, topic, query, count)


@main.command()
@data_argument
@click.option("--posts", default=3_000_000)
def keep(data, posts):
    """One `keep` on a backlog that `ingest` packed, from its first commit to its last, upkeep and all."""
    texts = real_posts(data, DISTINCT_TEXTS)
    copies = [texts.with_columns(id=pl.col("id") + str(n)) for n in range(-(-posts // len(texts)))]
    with TemporaryDirectory() as folder, Stream(Path(folder)) as stream:
        stream.fill("posts", pl.concat(copies).head(posts), packed=True)
        history = History(f"{folder}/history")
        running = stream.moodwire.start(
            "keep", "--kafka", stream.kafka.address, "--history", history.location
        )

        def reading(at_least):
            while (kept := history.status().posts) < at_least:
                assert running.process.poll() is None, running.log
                time.sleep(0.05)
            return kept, cpu_s(running.process)

        (first, first_s), (last, last_s) = reading(1), reading(posts)
        print(
            f"{(last - first) / (last_s - first_s):,.0f} posts a CPU-second, {memory_mb(running.process)} MB"
        )


@main.command()
@data_argument
@click.option("--scale", default=1.0, help="Of the rate, a file's size and the size limit alike.")
def month(data, scale):
    """50 posts a second with 2% deleted, on a simulated clock, under the default retention.

    To save time posts come an hour at once, but for each day's last two minutes, which come second by second.
    """
    table.FILE_ROWS, table.FILE_BYTES = int(table.FILE_ROWS * scale), table.FILE_BYTES * scale
    table.GRACE_S = 0  # It runs on the real clock.
    posts, classifier, offsets = Posts(data), Classifier(device="cpu"), count()
    with TemporaryDirectory() as folder:
        history = History(folder)
        writer, upkeep = (
            HistoryWriter(history),
            Upkeep(history, Retention(gigabytes=5 * scale), lambda: classifier),
        )
        history.count_topics([Topic("brand", posts.brand())], now_ms=START_MS)

        def commit_s(start_ms, end_ms, earlier):
            items = posts.items(round((end_ms - start_ms) * 0.05 * scale), start_ms, end_ms)
            notices = earlier.head(len(items) // 50).with_columns(deletes=True, dropped=pl.lit("not_a_post"))
            move = Move("posts", history.ledger().positions.get("posts"), f"month:{next(offsets)}", end_ms)
            batch = pl.concat([items, notices])
            return items, timed(lambda: writer.append(batch, Progress((move,)), now_ms=end_ms))[2]

        print("day  posts       files  files on disk  GB on disk  commit, CPU ms")
        hour = posts.items(0, START_MS, START_MS)
        for day in range(30):
            day_ms = START_MS + day * DAY_MS
            edges_ms = [*range(day_ms, day_ms + DAY_MS, 3_600_000), day_ms + DAY_MS - 120_000]
            for start_ms, end_ms in pairwise(edges_ms):
                hour, _ = commit_s(start_ms, end_ms, hour)
                upkeep.tidy(now_ms=end_ms)
            commits_s = []
            for second in range(120):
                now_ms = edges_ms[-1] + second * 1000
                commits_s.append(commit_s(now_ms, now_ms + 1000, hour[-1 - second :])[1])
                if second % 5 == 4:
                    upkeep.tidy(now_ms=now_ms + 1000)
            upkeep.vacuum()
            status, files = history.status(), [path for path in Path(folder).rglob("*") if path.is_file()]
            print(
                f"{day + 1:<4} {status.posts:<11,} {status.files:<6} {len(files):<14} "
                f"{sum(path.stat().st_size for path in files) / 1e9:<11.3f} "
                f"{statistics.median(commits_s) * 1e3:.1f}",
                flush=True,
            )


@main.command()
@data_argument
def agree(data):
    """The WeWork stream, moved to end last week, counted in every way. The counts must be the same."""
    posts = pl.read_ndjson(data / "streams/wework_2019.jsonl.zst", infer_schema_length=None)
    times = posts["created_at"].str.to_datetime(time_zone="UTC")
    weeks = (datetime.now(UTC) - times.max()).days // 7
    posts = posts.with_columns(times + timedelta(weeks=weeks)).with_row_index("number")
    posts = posts.select("text", "created_at", id="number", source=pl.lit("wework"))
    with TemporaryDirectory() as folder, Stream(Path(folder)) as stream:
        posts.write_ndjson(file := Path(folder, "posts.jsonl"))
        ways = Answers(stream.moodwire, file, len(posts), "wework OR softbank")
        answers = (
            ways.from_the_file() | ways.in_watch() | ways.through_kafka(stream.kafka, "posts", stream.redis)
        )
    for name, counts in answers.items():
        print(
            f"{name}: {counts.total():,} posts in {len(counts):,} cells; same: {counts == answers['replay']}"
        )


if __name__ == "__main__":
    main()
