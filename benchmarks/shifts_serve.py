"""What `serve` takes until its shifts are ready, with many topics: `benchmarks/shifts_serve.py`.

A store is begun by the real writer, and its buckets are then filled with random counts for two weeks.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np
import psutil

from moodwire.model import Classifier
from support.monitors import Monitor
from support.servers import Redis, free_port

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


def fill(server: Redis, topics: int, posts_an_hour: int) -> None:
    monitor = Monitor(server.url, Classifier(), [f"topic{number}=brand{number}x" for number in range(topics)])
    now_s, keys = int(time.time()), monitor.state().keys
    times_s = range(now_s - DAYS * 86_400, now_s, 300)
    monitor.count([{"id": str(time_s), "text": "no topic", "created_at": time_s} for time_s in times_s])
    for width_s, length_s in ((3600, DAYS * 86_400), (60, 25 * 3600)):
        for start_s in range((now_s - length_s) // width_s * width_s, now_s, width_s):
            server.client.eval(FILL, len(keys), *keys, width_s, start_s, posts_an_hour * width_s / 3600)
    rng = np.random.default_rng(0)
    for hour_s in range(now_s // 3600 * 3600 - 25 * 3600, now_s, 3600):
        signatures = rng.integers(1, 3600 * 4, (len(keys), posts_an_hour * 7), np.uint16)
        server.client.mset(
            {
                f"moodwire:voices:{hour_s}:{key}": log.tobytes()
                for key, log in zip(keys, signatures, strict=True)
            }
        )
        server.client.hset(f"moodwire:voices:{hour_s}", mapping=dict.fromkeys(keys, ""))
        server.client.hset("moodwire:voices:versions", hour_s, "filled")


def measure(url: str) -> str:
    port = free_port()
    server = subprocess.Popen(
        [sys.executable, "-m", "moodwire.cli", "serve", "--redis", url, "--port", str(port)]
    )

    def is_ready() -> bool:
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/table?window=1m") as reply:
            return json.load(reply)["status"]["shifts_checked"]
        return False

    try:
        while server.poll() is None and not is_ready():
            time.sleep(1)
        peak_kb = int(Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        return f"{sum(psutil.Process(server.pid).cpu_times()[:2]):.1f} CPU-s, {peak_kb / 1000:.0f} MB"
    finally:
        server.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, default=1000)
    parser.add_argument("--posts-an-hour", type=int, default=200, help="on each topic")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, Redis(Path(folder)) as redis:
        fill(redis, arguments.topics, arguments.posts_an_hour)
        print("serve until its shifts are ready:", measure(redis.url))
