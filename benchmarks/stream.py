"""Runs consumers over a filled topic, on a real Kafka and Redis, and measures them from outside."""

import re
import subprocess
import time
import uuid
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

import psutil
from kafka import KafkaProducer
from stages import sampling

from support.commands import Commands
from support.servers import Kafka, Redis


@dataclass(frozen=True)
class Run:
    posts_a_cpu_s: float
    posts_a_wall_s: float
    peak_mb: float
    redis_us_a_post: float
    redis_ms_a_call: float


def memory_mb(process, field="VmHWM"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 // 10**6


def cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


class Stream(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.kafka = self.enter_context(Kafka(folder / "kafka", **{"num.partitions": 12}))
        self.redis = self.enter_context(Redis(folder / "redis"))
        self.moodwire = self.enter_context(Commands(folder))

    def fill(self, topic, posts, *, packed):
        if packed:
            posts.write_ndjson(file := self.folder / f"{topic}.jsonl")
            self.moodwire.run("ingest", file, "--kafka", self.kafka.address, "--kafka-topic", topic)
            return
        with closing(
            KafkaProducer(bootstrap_servers=self.kafka.address, linger_ms=50, batch_size=1 << 17)
        ) as producer:
            for line in posts.write_ndjson().encode().splitlines():
                producer.send(topic, line)
            producer.flush()

    def start(self, command, topic, copies=1):
        self.redis.client.flushall()
        places = ["--kafka", self.kafka.address, "--kafka-topic", topic, "--redis", self.redis.url]
        arguments = [*map(str, command), *places, "--group", uuid.uuid4().hex]
        with (self.folder / "consumers.log").open("ab") as log:
            return [
                subprocess.Popen(arguments, cwd=self.folder, stdout=log, stderr=log) for _ in range(copies)
            ]

    def consume(self, command, topic, posts, copies=1, *, samples=None):
        """From the first stored batch until `posts` are stored, so that no start-up is counted.

        With `samples`, a Counter, it is profiled too.
        """
        processes = self.start(command, topic, copies)
        try:
            first = self._reading(processes, 1)
            with nullcontext() if samples is None else sampling(processes[0].pid, samples):
                last = self._reading(processes, posts)
            read, cpu, wall, redis_cpu, calls = (b - a for a, b in zip(first, last, strict=True))
            peak = max(map(memory_mb, processes))
            return Run(read / cpu, read / wall, peak, redis_cpu / read * 1e6, redis_cpu / max(calls, 1) * 1e3)
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def _reading(self, processes, at_least):
        while (read := int(self.redis.client.hget("moodwire:totals", "read") or 0)) < at_least:
            assert all(p.poll() is None for p in processes), (self.folder / "consumers.log").read_text()
            time.sleep(0.01)
        # A worker runs two scripts for each batch.
        calls = self.redis.client.info("commandstats").get("cmdstat_evalsha", {"calls": 0})["calls"] // 2
        return read, sum(map(cpu_s, processes)), time.monotonic(), cpu_s(self.redis.process), calls
