"""`keep`, `search` and recounts as processes."""

import csv
import json
import time

import pytest

from moodwire.ingest.progress import Gap, Move, Progress
from moodwire.monitor.history.store import History
from moodwire.monitor.history.writer import HistoryWriter
from support.histories import NOON_MS, keep, post
from support.one_answer import Answers
from support.servers import wait_until
from support.streams import make_posts, write_lines


def test_live_counts_recounts_search_explore_and_replay_agree(
    moodwire, kafka, kafka_topic, redis_server, tmp_path
):
    now_s = int(time.time())
    posts = make_posts(6000, start_s=now_s - 20 * 86_400, end_s=now_s - 600)
    ways = Answers(moodwire, write_lines(tmp_path / "posts.jsonl", posts), len(posts), "zorvex")
    answers = ways.from_the_file() | ways.in_watch() | ways.through_kafka(kafka, kafka_topic, redis_server)
    assert answers["replay"].total() == sum("Zorvex" in each["text"] for each in posts)
    assert answers == dict.fromkeys(answers, answers["replay"])


def test_keep_waits_for_a_history_that_is_down_and_refuses_another_topics(
    moodwire, kafka, kafka_topic, tmp_path
):
    on_kafka = ["--kafka", kafka.address, "--kafka-topic", kafka_topic]
    moodwire.run("ingest", "-", *on_kafka, stdin='{"text": "one"}\n{"text": "two"}\n')
    (in_the_way := tmp_path / "volume").touch()
    running = moodwire.start("keep", *on_kafka, "--history", "volume/history", "--metrics-port", 0)
    running.wait_for_log("cannot use the history at .*; waiting")
    assert running.get("/readyz").status_code == 503
    in_the_way.unlink()
    wait_until(lambda: "moodwire_history_posts 2.0" in running.get("/metrics").text)
    assert running.stop() == 0

    keep(History(str(tmp_path / "other")), [post(1)], moves=[Move("kafka:other:0", None, "t:1")])
    refused = moodwire.run("keep", *on_kafka, "--history", "other", "--metrics-port", 0, exit_code=1)
    assert "is filled from kafka:other:0" in refused.stderr


@pytest.fixture
def search(moodwire, tmp_path):
    history = History(str(tmp_path / "kept"))
    texts = ["=1+1 zorvex is awful, I hate it", "zorvex is wonderful\x1b[2J, I love it", "zorvex is awful"]
    keep(
        history,
        [post(n, text, NOON_MS - n * 3_600_000, fields={"Region": "north"}) for n, text in enumerate(texts)],
    )
    lost = Gap("p", "expired", 1, NOON_MS - 7_000_000, 0)
    HistoryWriter(history).append(None, Progress((), gaps=(lost,)), now_ms=NOON_MS)
    return lambda *arguments, **more: moodwire.run("search", *arguments, "--history", "kept", **more)


def test_search_prints_a_span_or_a_label_in_each_format(search):
    done = search("zorvex", "--label", "negative", "--limit", 1, "--format", "csv")
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert (row["id"], row["text"][:5], row["Region"]) == ("0", "'=1+1", "north")
    assert "lacks some posts from before 2024-10-04T10:03:20" in done.stderr

    span = ["--since", "2024-10-04T16:00", "--until", "2024-10-04T17:00", "--timezone", "Asia/Almaty"]
    done = search("zorvex", *span)
    line = json.loads(done.stdout)
    assert (line["id"], line["label"], line["created_at"]) == ("1", "positive", "2024-10-04T16:00:00+05:00")
    assert done.stderr == ""
    assert search("zorvex", *span, "--format", "table").stdout.endswith(
        "2024-10-04 16:00  zorvex is wonderful [2J, I love it\n"
    )


def test_search_points_from_a_file_to_the_commands_that_read_one(moodwire, tmp_path):
    (tmp_path / "posts.csv").write_text("text\nzorvex is awful\n", encoding="utf-8")
    for given in (["posts.csv"], ["--history", "posts.csv"]):
        error = moodwire.run("search", "zorvex", *given, exit_code=1).stderr
        assert "posts.csv is a file" in error
        assert "`moodwire topics QUERY FILE`" in error
    assert "unexpected 'down'" in moodwire.run("search", "zorvex", "down", exit_code=2).stderr
    assert "Missing option '--history'" in moodwire.run("search", "zorvex", exit_code=2).stderr


def test_search_names_what_is_wrong(search, moodwire, tmp_path):
    assert "write --since as" in search("zorvex", "--since", "last week", exit_code=1).stderr
    assert "no history at typo" in moodwire.run("search", "a", "--history", "typo", exit_code=1).stderr
    assert not (tmp_path / "typo").exists()
