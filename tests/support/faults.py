"""The seeded fault run. Each fault strikes while a file is being ingested and counted."""

import os
import random
import signal
import time
from contextlib import closing, suppress
from itertools import cycle

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewPartitions
from kafka.errors import KafkaError

from support.rig import Rig
from support.servers import wait_until

PLAY_S = 3
SESSION_S = 10

# Each of these is run in a process before its command, and kills it at the worst moment.
DIE_IN_A_COMPACTION = """
import os
from moodwire.monitor.history import table, upkeep
upkeep._TIER_FILES, commit = 2, table.HistoryTable.commit
def die_with_the_new_file_written(self, on, add, remove=(), note=None):
    return os.kill(os.getpid(), 9) if add and remove else commit(self, on, add, remove, note)
table.HistoryTable.commit = die_with_the_new_file_written
"""
DIE_IN_A_RECOUNT = """
import os
from moodwire.monitor.counts.mending import Mender
mend = Mender.mend
Mender.mend = lambda *arguments: (mend(*arguments), os.kill(os.getpid(), 9))
"""


def _signal(running, number):
    for each in running:
        each.process.send_signal(number)


class FaultRun:
    def __init__(self, rig, seed, silence_s):
        self.rig, self.rng, self.silence_s = rig, random.Random(seed), silence_s
        self.partitions, self.file, self.options, self.ingest = 4, None, (), None

    def strike(self, fault):
        self.file, span_s = self.rig.new_file()
        self.options = ("--speed", span_s / PLAY_S)
        self.ingest = self.rig.start_ingest(self.file, *self.options)
        before = self.rig.read()
        wait_until(lambda: self.rig.read() != before, timeout_s=180, what="counting")
        time.sleep(self.rng.random())
        fault(self)
        assert self.ingest.process.wait(300) == 0, self.ingest.log

    def kill_worker(self):
        self.rig.workers.pop(self.rng.randrange(len(self.rig.workers))).kill()
        self.rig.add_worker()

    def pause_worker(self):
        paused = self.rng.choice(self.rig.workers).process
        paused.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_S + 3)
        paused.send_signal(signal.SIGCONT)

    def add_or_remove_worker(self):
        if len(self.rig.workers) < 3:
            self.rig.add_worker()
        else:
            leaving = self.rig.workers.pop(0)
            leaving.wait_for_log("metrics on port")
            assert leaving.stop() == 0

    def kill_keep(self):
        self.rig.keeps.pop(self.rng.randrange(len(self.rig.keeps))).kill()
        self.rig.keeps.append(self.rig.start_keep())

    def kill_a_compaction(self):
        assert self.rig.start_keep(DIE_IN_A_COMPACTION).process.wait(180) == -signal.SIGKILL

    def kill_a_recount(self):
        """Of a new topic, which the end of the run compares like the others."""
        self.rig.serve.kill()
        self.rig.start_serve(DIE_IN_A_RECOUNT)
        number = len(self.rig.topics)
        self.rig.add_topic(f"added{number}", f"quillo OR {number}")
        assert self.rig.serve.process.wait(300) == -signal.SIGKILL
        self.rig.start_serve()

    def add_partitions(self):
        self.partitions += 1
        with self.rig.admin() as admin:
            admin.create_partitions({"posts": NewPartitions(self.partitions)})

    def restart_redis(self):
        self.rig.redis.stop()
        wait_until(lambda: self.rig.serve.get("/readyz").status_code == 503)
        time.sleep(1)
        self.rig.redis.start()

    def lose_the_last_second(self):
        wait_until(lambda: not self.rig.redis.client.info("persistence")["aof_rewrite_in_progress"])
        (log,) = self.rig.redis.folder.glob("appendonlydir/*.incr.aof")
        size, before = log.stat().st_size, self.rig.read()
        time.sleep(1)
        wait_until(lambda: self.rig.read() > before or self.ingest.process.poll() is not None)
        self.rig.redis.kill()
        os.truncate(log, self.rng.randint(size, (size + log.stat().st_size) // 2))
        self.rig.redis.start()

    def fail_redis_over(self):
        """To a replica that has missed the last writes. The old primary stays up, read-only."""
        old, new = self.rig.redis, self.rig.spare_redis
        new.client.replicaof("127.0.0.1", old.port)
        wait_until(lambda: new.client.info("replication")["master_link_status"] == "up")
        new.client.replicaof("NO", "ONE")
        self.rig.ingest(self.rig.new_file()[0])
        wait_until(lambda: self.rig.read() > int(new.client.hget("moodwire:totals", "read") or 0))
        old.client.replicaof("127.0.0.1", new.port)
        self.rig.redis, self.rig.spare_redis, self.rig.proxy.redis_port = new, old, new.port
        self.rig.serve.kill()  # It could read on from the old one, and so outlive the next fault of Redis.
        self.rig.start_serve()

    def wipe_redis(self):
        self.rig.redis.client.flushall()

    def fill_redis(self):
        self.rig.redis.client.config_set("maxmemory", 1)
        wait_until(lambda: all(worker.get("/readyz").status_code == 503 for worker in self.rig.workers))
        self.rig.redis.client.config_set("maxmemory", 0)

    def lose_a_reply(self):
        self.rig.proxy.lost.clear()
        self.rig.proxy.armed.set()
        if not self.rig.proxy.lost.wait(PLAY_S):
            self.rig.ingest(self.rig.new_file()[0])
        assert self.rig.proxy.lost.wait(120)

    def restart_broker(self):
        broker = self.rng.choice(list(self.rig.kafka.brokers.values()))
        self.rng.choice([broker.kill, broker.stop])()
        self.rig.kafka.start()

    def kill_a_leader(self):
        """It stays dead until a whole file has been sent and counted without it."""

        def partitions():
            with suppress(KafkaError), self.rig.admin() as admin:
                return admin.describe_topics(["posts"])[0]["partitions"]

        def replicated():
            found = partitions()
            return found and all(len(each["isr"]) == len(self.rig.kafka.brokers) for each in found) and found

        self.rig.kafka.brokers[self.rng.choice(wait_until(replicated))["leader"]].kill()
        self.rig.ingest(self.rig.new_file()[0])
        self.rig.settle()
        self.rig.kafka.start()
        wait_until(replicated)

    def silence_kafka(self):
        brokers = self.rig.kafka.brokers.values()
        _signal(brokers, signal.SIGSTOP)
        time.sleep(self.silence_s)
        assert all(worker.get("/readyz").status_code == 503 for worker in self.rig.workers)
        assert self.rig.serve.json("/api/summary")["status"]["stale"]
        _signal(brokers, signal.SIGCONT)

    def kill_ingest(self):
        self.ingest.kill()
        self.ingest = self.rig.start_ingest(self.file, *self.options)

    def send_twice(self):
        self.rig.ingest(self.file, "--from-start")

    def send_bad_timestamps(self):
        """Honest posts, in records dated 0, in seconds, microseconds and nanoseconds, and ahead of time."""
        lines, now_ms = self.rig.new_file()[0].read_bytes().splitlines(), int(time.time() * 1000)
        timestamps = cycle([0, now_ms // 1000, now_ms * 10**3, now_ms * 10**6, now_ms + 400_000, 2**62])
        with closing(KafkaProducer(bootstrap_servers=self.rig.kafka.address, acks="all")) as producer:
            for first in range(0, len(lines), 100):
                value = b"\n".join(lines[first : first + 100])
                producer.send("posts", value, timestamp_ms=next(timestamps)).get(120)

    def abort_and_commit_transactions(self):
        with closing(
            KafkaProducer(bootstrap_servers=self.rig.kafka.address, transactional_id="run")
        ) as producer:
            producer.init_transactions()
            for counts in (False, True, False):
                lines = self.rig.new_file(counts=counts)[0].read_bytes().splitlines()
                producer.begin_transaction()
                for first in range(0, len(lines), 100):
                    producer.send("posts", b"\n".join(lines[first : first + 100]))
                producer.flush()
                (producer.commit_transaction if counts else producer.abort_transaction)()

    def destroy_unread_posts(self, destroy):
        """Returns the items that arrive afterwards, which must all be counted."""
        self.rig.settle()
        readers = [*self.rig.workers, *self.rig.keeps]
        _signal(readers, signal.SIGSTOP)
        time.sleep(1)  # Their pending fetches end, or the broker would answer them with the doomed posts.
        self.rig.ingest(self.rig.new_file(counts=False)[0])
        destroy(self)
        self.rig.ingest(self.rig.new_file()[0])
        _signal(readers, signal.SIGCONT)
        return self.rig.items_in_kafka()

    def pass_by_retention(self):
        partitions = [TopicPartition("posts", number) for number in range(self.partitions)]
        with (
            closing(KafkaConsumer(bootstrap_servers=self.rig.kafka.address)) as consumer,
            self.rig.admin() as admin,
        ):
            ends = consumer.end_offsets(partitions)
            admin.delete_records(ends)
        read = self.rig.redis.client.hvals("moodwire:positions")
        self.expired_records = sum(ends.values()) - sum(int(position.split(":")[1]) for position in read)

    def delete_the_topic(self):
        with self.rig.admin() as admin:
            admin.delete_topics(["posts"])
            wait_until(lambda: "posts" not in admin.list_topics())


SURVIVABLE = (
    FaultRun.kill_worker,
    FaultRun.pause_worker,
    FaultRun.add_or_remove_worker,
    FaultRun.add_or_remove_worker,
    FaultRun.kill_keep,
    FaultRun.kill_a_compaction,
    FaultRun.kill_a_recount,
    FaultRun.add_partitions,
    FaultRun.restart_redis,
    FaultRun.lose_the_last_second,
    FaultRun.fail_redis_over,
    FaultRun.wipe_redis,
    FaultRun.fill_redis,
    FaultRun.lose_a_reply,
    FaultRun.restart_broker,
    FaultRun.silence_kafka,
    FaultRun.kill_ingest,
    FaultRun.send_twice,
    FaultRun.send_bad_timestamps,
    FaultRun.abort_and_commit_transactions,
)


def run_faults(folder, *, seed, rounds, posts_a_file, silence_s, brokers=1):
    """Every survivable fault `rounds` times in a seeded order, then the two that destroy posts."""
    faults = [*SURVIVABLE, *[FaultRun.kill_a_leader] * (brokers > 1)] * rounds
    # A repeat comes within two files of its post. The run is several horizons long.
    id_horizon = 3 * rounds * posts_a_file
    with Rig(folder, posts_a_file=posts_a_file, id_horizon=id_horizon, brokers=brokers) as rig:
        run = FaultRun(rig, seed, silence_s)
        for _ in range(2):
            rig.add_worker()
            rig.keeps.append(rig.start_keep())
        run.rng.shuffle(faults)
        for fault in faults:
            print(time.strftime("%H:%M:%S"), fault.__name__, flush=True)
            run.strike(fault)
        items = rig.items_in_kafka()
        rig.settle()
        assert rig.wait_for_recounts()["status"]["losses"] == []

        # Last, because no rebuild could bring back what they take.
        items += run.destroy_unread_posts(FaultRun.pass_by_retention)
        items += run.destroy_unread_posts(FaultRun.delete_the_topic)
        cells = rig.check(items)
        summary = rig.serve.json("/api/summary")
        assert not rig.redis.client.exists("moodwire:ids:0"), "no id was ever forgotten"
        losses = summary["status"]["losses"]
        assert {loss["reason"] for loss in losses} == {"expired", "topic_recreated"}
        assert sum(loss["records"] or 0 for loss in losses) == run.expired_records > 0
        return {"faults": len(faults) + 2, "cells": cells} | {
            key: summary[key] for key in ("read", "counted", "dropped")
        }
