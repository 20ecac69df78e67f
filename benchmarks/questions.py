"""What `replay`, `explore`, the questions about posts and `moodwire.replay` cost, from small inputs to large.

`--released` is a folder that holds an earlier version as `moodwire`, whose `replay` is then run in turn.
"""

import argparse
import json
import resource
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import polars as pl
import psutil
import requests
from stream import memory_mb
from topics import queries

import moodwire
from support.commands import Commands

WEEK_S = 7 * 86_400
DISTINCT_TEXTS = 1_000_000
QUESTIONS = (
    "/api/posts?topic=all",
    "/api/posts?topic=all&sort=score&label=negative",
    "/api/posts?topic=all&q=the",
    "/api/breakdown?topic=all",
    "/api/breakdown?topic=t0",
    "/api/preview?q=phone",
    "/api/compare?topic=t0&topic=t1&topic=t2",
    "/api/posts.csv?topic=all",
)


def repeated(posts, size):
    """More posts than there are texts repeat them, under new ids."""
    rounds = [posts.with_columns(id=pl.col("id") + "x" * n) for n in range(-(-size // len(posts)))]
    return pl.concat(rounds).head(size)


def over_a_week(posts):
    return posts.with_columns(created_at=1_700_000_000 + pl.int_range(pl.len()) * WEEK_S // pl.len())


def topics_file(folder, named):
    lines = (f"{name} = {json.dumps(query, ensure_ascii=False)}\n" for name, query in named.items())
    (folder / "topics.toml").write_text("[topics]\n" + "".join(lines), encoding="utf-8")
    return folder / "topics.toml"


def replay_cost(commands, topics, versions, runs):
    costs_s, sizes = {name: [] for name in versions}, {}
    for name, env in list(versions.items()) * runs:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        commands.run("replay", "posts.jsonl", "--topics", topics, "--out", "out", env=env)
        costs_s[name].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        sizes[name] = (commands.folder / "out/report.html").stat().st_size
    return "; ".join(f"{n} {median(each):.2f} CPU-s, {sizes[n] / 1e6:.1f} MB" for n, each in costs_s.items())


def explore_cost(commands, topics):
    explore = commands.start("explore", "posts.jsonl", "--topics", topics, "--port", 0)
    while "serving" not in explore.log:  # A large archive takes longer than a test would wait.
        assert explore.process.poll() is None, explore.log
        time.sleep(0.5)
    while not explore.json("/api/table")["status"]["shifts_checked"]:
        time.sleep(0.5)
    process = psutil.Process(explore.process.pid)
    print(f"  explore: ready after {sum(process.cpu_times()[:2]):.2f} CPU-s")
    for path in QUESTIONS:
        began_s, before_s = time.monotonic(), sum(process.cpu_times()[:2])
        requests.get(explore.url + path).raise_for_status()
        cpu_s = sum(process.cpu_times()[:2]) - before_s
        print(f"  {path}: {time.monotonic() - began_s:.2f} s, {cpu_s:.2f} CPU-s")
    print(f"  explore holds {process.memory_info().rss / 1e6:.0f} MB, and at its peak {memory_mb(process)}")
    explore.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--released", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    versions = {"now": {}} | (
        {"released": {"PYTHONPATH": str(arguments.released)}} if arguments.released else {}
    )
    real = corpus.real_posts(arguments.data, min(max(100_000, *arguments.sizes), DISTINCT_TEXTS), seed=3)
    thousand = {f"t{number}": query for number, query in enumerate(queries(corpus.topic_words(real, 3000)))}
    few = {"all": "*", **dict(list(thousand.items())[:3])}
    with TemporaryDirectory() as name, Commands(folder := Path(name)) as commands:
        over_a_week(real.head(100_000)).write_ndjson(folder / "posts.jsonl")
        print(
            "replay of 100,000 posts, 1,000 topics:",
            replay_cost(commands, topics_file(folder, thousand), versions, arguments.runs),
        )
        for size in arguments.sizes:
            posts = over_a_week(repeated(real, size))
            posts.write_ndjson(folder / "posts.jsonl")
            print(f"{size:,} posts, * and three topics")
            print("  replay:", replay_cost(commands, topics_file(folder, few), versions, arguments.runs))
            explore_cost(commands, folder / "topics.toml")
            began_s = time.process_time()
            result = moodwire.replay(posts, few)
            rows = len(result.posts), len(result.series), len(result.shifts)
            print(f"  moodwire.replay: {time.process_time() - began_s:.2f} CPU-s for {rows} rows")
