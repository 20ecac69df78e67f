"""The seeded fault run. Each fault strikes while a file is being ingested and counted."""

import os
import random
import signal
import time
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewPartitions

from support.rig import Rig
from support.servers import wait_until

PLAY_S = 3
SESSION_S = 10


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
        (log,) = self.rig.redis.folder.glob("appendonlydir/*.incr.aof")
        size, before = log.stat().st_size, self.rig.read()
        time.sleep(1)
        wait_until(lambda: self.rig.read() > before or self.ingest.process.poll() is not None)
        self.rig.redis.kill()
        os.truncate(log, self.rng.randint(size, (size + log.stat().st_size) // 2))
        self.rig.redis.start()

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
        self.rng.choice([self.rig.kafka.kill, self.rig.kafka.stop])()
        self.rig.kafka.start()

    def silence_broker(self):
        self.rig.kafka.process.send_signal(signal.SIGSTOP)
        time.sleep(self.silence_s)
        assert all(worker.get("/readyz").status_code == 503 for worker in self.rig.workers)
        assert self.rig.serve.json("/api/summary")["status"]["stale"]
        self.rig.kafka.process.send_signal(signal.SIGCONT)

    def kill_ingest(self):
        self.ingest.kill()
        self.ingest = self.rig.start_ingest(self.file, *self.options)

    def send_twice(self):
        self.rig.ingest(self.file, "--from-start")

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
        for worker in self.rig.workers:
            worker.process.send_signal(signal.SIGSTOP)
        time.sleep(1)  # Their pending fetches end, or the broker would answer them with the doomed posts.
        self.rig.ingest(self.rig.new_file(counts=False)[0])
        destroy(self)
        self.rig.ingest(self.rig.new_file()[0])
        for worker in self.rig.workers:
            worker.process.send_signal(signal.SIGCONT)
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
    FaultRun.add_partitions,
    FaultRun.restart_redis,
    FaultRun.lose_the_last_second,
    FaultRun.wipe_redis,
    FaultRun.fill_redis,
    FaultRun.lose_a_reply,
    FaultRun.restart_broker,
    FaultRun.silence_broker,
    FaultRun.kill_ingest,
    FaultRun.send_twice,
    FaultRun.abort_and_commit_transactions,
)


def run_faults(folder, *, seed, rounds, posts_a_file, silence_s):
    """Every survivable fault `rounds` times in a seeded order, then the two that destroy posts."""
    with Rig(folder, posts_a_file) as rig:
        run = FaultRun(rig, seed, silence_s)
        rig.add_worker()
        rig.add_worker()
        faults = run.rng.sample(SURVIVABLE * rounds, len(SURVIVABLE) * rounds)
        for fault in faults:
            print(time.strftime("%H:%M:%S"), fault.__name__, flush=True)
            run.strike(fault)
        items = rig.items_in_kafka()
        rig.settle()
        assert rig.serve.json("/api/summary")["status"]["losses"] == []

        # Last, because no rebuild could bring back what they take.
        items += run.destroy_unread_posts(FaultRun.pass_by_retention)
        items += run.destroy_unread_posts(FaultRun.delete_the_topic)
        cells = rig.check(items)
        summary = rig.serve.json("/api/summary")
        losses = summary["status"]["losses"]
        assert {loss["reason"] for loss in losses} == {"expired", "topic_recreated"}
        assert sum(loss["records"] or 0 for loss in losses) == run.expired_records > 0
        return {"faults": len(faults) + 2, "cells": cells} | {
            key: summary[key] for key in ("read", "counted", "dropped")
        }
