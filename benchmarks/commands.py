"""Every way in, on small and large inputs, as whole processes from a cold start."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import reading
from stream import Stream

from moodwire.model import Classifier
from support.commands import MOODWIRE

VADER_LOOP = Path(__file__).with_name("vader_loop.py")
POSTS_A_FORMAT = 300_000


def timed(command, runs=1):
    """The medians of wall seconds, CPU seconds and peak megabytes, by GNU time."""
    found = []
    for _ in range(runs):
        timer = ["/usr/bin/time", "-f", "%e %U %S %M", *map(str, command)]
        done = subprocess.run(timer, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        wall_s, user_s, system_s, peak_kb = map(float, done.stderr.split()[-4:])
        found.append((wall_s, user_s + system_s, peak_kb / 1000))
    return tuple(map(median, zip(*found, strict=True)))


def show(name, command, runs=1):
    print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(name, *timed(command, runs)), flush=True)


def score_and_replay(name, file):
    show(f"a VADER loop, {name}", [sys.executable, VADER_LOOP, file])
    show(f"score, {name}", [*MOODWIRE, "score", file])
    show(f"replay, {name}", [*MOODWIRE, "replay", file, "--out", file.parent.parent / "out"])


def in_python(texts):
    classifier, first = Classifier(), 0
    for size, calls in ((1, 300), (100, 50), (100_000, 3)):
        times_ms = []
        for _ in range(calls):
            chosen, first, began_s = texts[first : first + size], first + size, time.monotonic()
            classifier.score(chosen)
            times_ms.append((time.monotonic() - began_s) * 1000)
        print(f"Classifier.score on {size:,} new texts: {median(times_ms):.2f} ms")


def main(data, folder):
    posts = corpus.real_posts(data, 1_000_000, seed=4)
    in_python(posts["text"].to_list())
    print("| | wall s | CPU s | MB |")
    show("--help", [*MOODWIRE, "--help"], 5)
    show("score --text", [*MOODWIRE, "score", "--text", "Parcel came early"], 5)
    wework = data / "streams/wework_2019.jsonl.zst"
    show("replay, WeWork", [*MOODWIRE, "replay", wework, "--topic", "wework", "--out", folder / "out"], 3)

    (folder / "sizes").mkdir()
    with Stream(folder) as stream:
        for count in (100_000, 1_000_000):
            posts.head(count).write_ndjson(file := folder / "sizes" / f"{count}.jsonl")
            name, state = f"{count:,} posts", ["--state-dir", folder / "state"]
            show(f"ingest, {name}", [*MOODWIRE, "ingest", file, "--kafka", stream.kafka.address, *state])
    for count in (100_000, 1_000_000):
        name, file = f"{count:,} posts", folder / "sizes" / f"{count}.jsonl"
        score_and_replay(name, file)

    (folder / "formats").mkdir()
    reading.write_formats(reading.load_posts(file).tail(POSTS_A_FORMAT), folder / "formats")
    for file in sorted((folder / "formats").iterdir()):
        score_and_replay(file.name, file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    with TemporaryDirectory() as scratch:
        main(parser.parse_args().data, Path(scratch))
