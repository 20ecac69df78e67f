"""Workers that are started wrongly, or beside another team's."""

import json
import time

import pytest

from support.servers import wait_until
from support.streams import make_posts, write_lines


def send(moodwire, on_kafka, count, seed=0):
    now_s = int(time.time())
    posts = make_posts(count, start_s=now_s - 60, end_s=now_s, seed=seed)
    moodwire.run("ingest", write_lines(moodwire.folder / f"posts-{seed}.jsonl", posts), *on_kafka)


def counted(client):
    return int(client.hget("moodwire:totals", "counted") or 0)


def test_a_worker_on_another_topic_or_group_is_refused_before_it_changes_anything(
    moodwire, kafka, kafka_topic, redis_server
):
    on_kafka, store = ["--kafka", kafka.address, "--kafka-topic", kafka_topic], redis_server.client
    worker = ["worker", "--redis", redis_server.url, "--metrics-port", 0]
    send(moodwire, on_kafka, 100)
    first = moodwire.start(*worker, *on_kafka, "--topic", "zorvex")
    wait_until(lambda: counted(store) == 100)
    assert first.stop() == 0
    assert first.log.count("saves nothing to disk") == 1

    def contents():
        return {key: store.execute_command("DUMP", key, NEVER_DECODE=True) for key in store.scan_iter()}

    before, elsewhere = contents(), [*on_kafka[:3], f"{kafka_topic}-2"]
    misspelt = moodwire.run(*worker, *elsewhere, "--topic", "other", exit_code=1)
    regrouped = moodwire.run(*worker, *on_kafka, "--group", "other", "--topic", "other", exit_code=1)
    assert f"counts the Kafka topic {kafka_topic}," in misspelt.stderr
    assert "leave out --group" in regrouped.stderr
    assert contents() == before

    send(moodwire, elsewhere, 50, seed=1)
    moodwire.start(*worker, *elsewhere, *misspelt.stderr.split()[-2:])  # The advice, as it was given.
    wait_until(lambda: counted(store) == 150)


def test_two_teams_each_count_everything_and_cannot_share_a_group(moodwire, kafka, kafka_topic, redis_server):
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    stores = [redis_server.database(number) for number in range(3)]

    def start(database, *options):
        url = f"{redis_server.url}/{database}"
        return moodwire.start("worker", *on_kafka, "--redis", url, "--metrics-port", 0, *options)

    send(moodwire, on_kafka, 100)
    teams = [start(0), start(1)]
    wait_until(lambda: all("worker_partitions 12.0" in team.get("/metrics").text for team in teams))
    third = start(2, "--group", json.loads(stores[0].get("moodwire:binding"))["group"])
    third.wait_for_log("in use for another store")
    assert third.get("/readyz").status_code == 503
    send(moodwire, on_kafka, 20_000, seed=1)
    wait_until(lambda: [counted(store) for store in stores] == [20_100, 20_100, 0])


def test_a_worker_whose_topics_were_overruled_says_so(moodwire, kafka, kafka_topic, redis_server):
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    worker = ["worker", *on_kafka, "--redis", redis_server.url, "--metrics-port", 0]
    send(moodwire, on_kafka, 10)
    first = moodwire.start(*worker, "--topic", "zorvex")
    wait_until(lambda: counted(redis_server.client) == 10)
    second = moodwire.start(*worker, "--topic", "quillo")
    wait_until(lambda: "moodwire_worker_topics_overruled 1.0" in first.get("/metrics").text)
    assert "moodwire_worker_topics_overruled 0.0" in second.get("/metrics").text


@pytest.mark.parametrize("option", ["--dead-letter-topic", "--scored-topic"])
def test_an_output_that_is_the_input_is_refused(moodwire, kafka, redis_server, option):
    options = [
        "--kafka",
        kafka.address,
        "--redis",
        redis_server.url,
        "--kafka-topic",
        "posts",
        option,
        "posts",
    ]
    assert f"{option} must " in moodwire.run("worker", *options, exit_code=2).stderr
