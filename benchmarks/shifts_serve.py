"""What `serve` takes until its shifts are ready, with many topics: `benchmarks/shifts_serve.py`.

A store is begun by the real writer, and its buckets are then filled with random counts for two weeks.
`--released` is a folder that holds version 0.1 as `moodwire`, which is then run in turn.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import redis

from moodwire.model import Classifier
from moodwire.monitor.topics.config import load_topics
from support.monitors import Monitor
from support.servers import Redis

DAYS = 14
# Each of nine cells gets its share of a topic's posts, rounded up or down by lot.
FILL = """
local width_s, start_s, posts = ARGV[1], ARGV[2], tonumber(ARGV[3])
math.randomseed(tonumber(start_s) / 60)
for _, topic in ipairs(KEYS) do
  for _, cell in ipairs({'en-', 'en=', 'en+', 'ru-', 'ru=', 'ru+', 'es-', 'es=', 'es+'}) do
    local count = math.floor(posts / 9 + math.random())
    if count > 0 then
      redis.call('HSET', 'moodwire:bucket:' .. width_s .. ':' .. start_s .. ':' .. topic, cell, count)
    end
  end
end
redis.call('SET', 'moodwire:version:' .. width_s .. ':' .. start_s, 'filled')
"""
# Runs a command until its board has checked the topics. Version 0.1 does not say when that is, and asking
# over HTTP would add to the cost.
UNTIL_CHECKED = """
import os, sys, threading, time

def report(_, keys):
    if keys:
        print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0], flush=True)
        os._exit(0)

def listen(module):
    while not (board := getattr(sys.modules.get(module), "ShiftBoard", None)):
        time.sleep(0.02)
    board.checked_keys = property(lambda _: (), report)

threading.Thread(target=listen, args=[sys.argv.pop(1)], daemon=True).start()
import moodwire.cli.__main__
"""


def fill(url: str, topics: int, posts_an_hour: int) -> None:
    named = [f"topic{number}=brand{number}x" for number in range(topics)]
    monitor, client = Monitor(url, Classifier(), named), redis.Redis.from_url(url)
    now_s, keys = int(time.time()), [topic.key for topic in load_topics(named, None)]
    times_s = range(now_s - DAYS * 86_400, now_s, 300)
    monitor.count([{"id": str(time_s), "text": "no topic", "created_at": time_s} for time_s in times_s])
    for width_s, length_s in ((3600, DAYS * 86_400), (60, 25 * 3600)):
        for start_s in range((now_s - length_s) // width_s * width_s, now_s, width_s):
            client.eval(FILL, len(keys), *keys, width_s, start_s, posts_an_hour * width_s / 3600)
    rng = np.random.default_rng(0)
    for hour_s in range(now_s // 3600 * 3600 - 25 * 3600, now_s, 3600):
        signatures = rng.integers(1, 3600 * 4, (len(keys), posts_an_hour * 7), np.uint16)
        client.mset(
            {
                f"moodwire:voices:{hour_s}:{key}": log.tobytes()
                for key, log in zip(keys, signatures, strict=True)
            }
        )
        client.hset(f"moodwire:voices:{hour_s}", mapping=dict.fromkeys(keys, ""))
        client.hset("moodwire:voices:versions", hour_s, "filled")


def measure(url: str, env: dict[str, str], board: str) -> list[float]:
    """CPU-seconds and peak megabytes."""
    command = [sys.executable, "-c", UNTIL_CHECKED, board, "serve", "--redis", url, "--port", "0"]
    cpu_s, peak_kb = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout.split()
    return [float(cpu_s), int(peak_kb) / 1000]


def compare(released: Path | None, runs: int) -> None:
    """Each version fills a store of its own, by running this script with `--fill`."""
    versions = {"now": (dict(os.environ), "moodwire.monitor.read.shift_board")}
    if released:
        path = os.pathsep.join([str(released), str(released / "moodwire/tests")])
        versions["released"] = (os.environ | {"PYTHONPATH": path}, "moodwire.monitor.live.shift_board")
    with ExitStack() as running:
        urls, costs = {}, {name: [] for name in versions}
        for name, (env, _) in versions.items():
            urls[name] = running.enter_context(Redis(Path(running.enter_context(TemporaryDirectory())))).url
            subprocess.run([sys.executable, *sys.argv, "--fill", urls[name]], env=env, check=True)
        for name in list(versions) * runs:
            costs[name].append(measure(urls[name], *versions[name]))
    for name, some in costs.items():
        cpu_s, peak_mb = np.median(some, axis=0)
        print(f"serve until its shifts are ready, {name}: {cpu_s:.1f} CPU-s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, default=1000)
    parser.add_argument("--posts-an-hour", type=int, default=200, help="on each topic")
    parser.add_argument("--released", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--fill", metavar="URL", help="only fill this Redis")
    arguments = parser.parse_args()
    if arguments.fill:
        fill(arguments.fill, arguments.topics, arguments.posts_an_hour)
    else:
        compare(arguments.released, arguments.runs)
