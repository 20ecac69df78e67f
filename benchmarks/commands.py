"""Every way in, on small and large inputs, as whole processes from a cold start."""

import argparse
import subprocess
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import polars as pl
import psutil
import reading
from stream import Stream, cpu_s

from moodwire.model import Classifier
from support.commands import MOODWIRE, Commands

VADER_LOOP = Path(__file__).with_name("vader_loop.py")
POSTS_A_FORMAT = 300_000
ARCHIVES = ("reddit.jsonl", "telegram.json", "feed.xml")


def timed(command):
    """Wall seconds, CPU seconds and peak megabytes, by GNU time."""
    timer = ["/usr/bin/time", "-f", "%e %U %S %M", *map(str, command)]
    done = subprocess.run(timer, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    wall_s, user_s, system_s, peak_kb = map(float, done.stderr.split()[-4:])
    return wall_s, user_s + system_s, peak_kb / 1000


def medians(runs):
    return map(median, zip(*runs, strict=True))


def show_in_turn(commands, runs):
    costs = [[timed(command) for command in commands.values()] for _ in range(runs)]
    for name, some in zip(commands, zip(*costs, strict=True), strict=True):
        print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(name, *medians(some)), flush=True)


def show(name, command, runs=1):
    show_in_turn({name: command}, runs)


def beside_vader(name, file, folder, runs):
    loop, replay = [sys.executable, VADER_LOOP, file], [*MOODWIRE, "replay", file, "--out", folder / "out"]
    show_in_turn({f"a VADER loop, {name}": loop, f"replay, {name}": replay}, runs)


def in_python(texts):
    classifier, first = Classifier(), 0
    classifier.score(["Its tokenizer loads on first use"])
    for size, calls in ((1, 300), (100, 50), (100_000, 3)):
        times_ms = []
        for _ in range(calls):
            chosen, first, began_s = texts[first : first + size], first + size, time.monotonic()
            classifier.score(chosen)
            times_ms.append((time.monotonic() - began_s) * 1000)
        print(f"Classifier.score on {size:,} new texts: {median(times_ms):.2f} ms")


def demo_until_its_outage(commands, env):
    """Wall and CPU seconds, its Redis included, until the API gives the fall."""
    began_s, demo = time.monotonic(), commands.start("demo", "--port", 0, "--no-open", env=env)
    while not any(s["kind"] == "fall" and s["end"] is None for s in demo.json("/api/summary")["shifts"]):
        time.sleep(0.25)
    wall_s, process = time.monotonic() - began_s, psutil.Process(demo.process.pid)
    spent_s = sum(map(cpu_s, [process, *process.children()]))
    demo.stop()
    return wall_s, spent_s


def start(given, folder):
    versions = {"now": {}} | ({"released": {"PYTHONPATH": str(given.released)}} if given.released else {})
    prefixes = {name: ["env", *map("=".join, env.items()), *MOODWIRE] for name, env in versions.items()}
    for arguments in (["--help"], ["score", "--text", "Parcel came early"]):
        show_in_turn(
            {f"{arguments[0]}, {name}": each + arguments for name, each in prefixes.items()}, given.runs
        )
    costs = {name: [] for name in versions}
    with redirect_stdout(StringIO()), Commands(folder) as commands:  # It prints their logs as it closes.
        for name, env in list(versions.items()) * given.runs:
            costs[name].append(demo_until_its_outage(commands, env))
    for name, some in costs.items():
        print("| demo until its outage is shown, {} | {:.2f} | {:.2f} | |".format(name, *medians(some)))


def target(given, folder):
    """Every post of this stream is about WeWork, so nearly all have the target."""
    wework = given.data / "streams/wework_2019.jsonl.zst"
    pl.read_ndjson(wework).head(1000).write_ndjson(few := folder / "few.jsonl")
    for name, file in (("1,000 posts", few), ("the WeWork stream", wework)):
        show(f"score, {name}", [*MOODWIRE, "score", file], given.runs)
        show(f"score --target, {name}", [*MOODWIRE, "score", file, "--target", "WeWork"], given.runs)


def archives(given, folder):
    for file in in_formats(given.data, folder, ARCHIVES):
        beside_vader(file.name, file, folder, given.runs)


def formats(given, folder):
    for file in in_formats(given.data, folder):
        beside_vader(file.name, file, folder, given.runs)
        show(f"score, {file.name}", [*MOODWIRE, "score", file], given.runs)


def sizes(given, folder):
    posts = corpus.real_posts(given.data, 1_000_000, seed=4)
    in_python(posts["text"].to_list())
    wework = given.data / "streams/wework_2019.jsonl.zst"
    show("replay, WeWork", [*MOODWIRE, "replay", wework, "--topic", "wework", "--out", folder / "out"], 3)
    files = {count: folder / f"{count}.jsonl" for count in (100_000, 1_000_000)}
    with Stream(folder) as stream:
        for count, file in files.items():
            posts.head(count).write_ndjson(file)
            places = ["--kafka", stream.kafka.address, "--state-dir", folder / "state"]
            show(f"ingest, {count:,} posts", [*MOODWIRE, "ingest", file, *places])
    for count, file in files.items():
        beside_vader(f"{count:,} posts", file, folder, given.runs)
        show(f"score, {count:,} posts", [*MOODWIRE, "score", file], given.runs)


def in_formats(data, folder, names=()):
    corpus.real_posts(data, 1_000_000, seed=4).tail(POSTS_A_FORMAT).write_ndjson(folder / "posts.jsonl")
    (folder / "formats").mkdir()
    reading.write_formats(reading.load_posts(folder / "posts.jsonl"), folder / "formats")
    return [file for file in sorted((folder / "formats").iterdir()) if file.name in names or not names]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, target, archives, formats, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--released", type=Path, help="holds an earlier version as `moodwire`, for `start`")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| | wall s | CPU s | MB |")
    for part in arguments.part:
        with TemporaryDirectory() as scratch:
            parts[part](arguments, Path(scratch))
