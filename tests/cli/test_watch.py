import signal
import time

import pytest
import requests

from support.servers import wait_until
from support.streams import make_posts, write_lines


def test_the_demo_flags_and_explains_its_outage(moodwire):
    demo = moodwire.start("demo", "--no-open", "--port", 0, "--host-name", "mood.example")

    def open_shifts():
        shifts = [shift for shift in demo.json("/api/summary")["shifts"] if shift["end"] is None]
        assert sorted((shift["topic"], shift["kind"]) for shift in shifts) == [
            ("zorvex", "fall"),
            ("zorvex", "surge"),
        ]
        return shifts

    for shift in wait_until(open_shifts):
        assert {"outage", "down", "login", "сбой"} & set(" ".join(shift["words"]).split())
        assert shift["examples"]
    overview = demo.json("/api/overview")
    assert overview["synthetic"]
    assert {"en", "ru", "kk"} <= demo.json("/api/windows")["topics"]["zorvex"]["1h"]["languages"].keys()
    assert 'moodwire_shift_open{topic="zorvex",kind="fall"} 1' in demo.get("/metrics").text
    assert "/api/summary" in demo.json("/api/openapi.json")["paths"]
    assert demo.get("/api/series", topic="nothing").status_code == 404
    for name, status in {"other.example": 400, "mood.example:80": 200, "serve": 200, "[::1]": 200}.items():
        assert (
            requests.get(f"{demo.url}/api/summary", headers={"Host": name}, timeout=30).status_code == status
        )
    assert demo.stop() == 0


def test_watch_killed_midway_goes_on_from_its_cursor(moodwire, tmp_path):
    now_s = int(time.time())
    posts = write_lines(tmp_path / "posts.jsonl", make_posts(30_000, start_s=now_s - 100, end_s=now_s))
    first = moodwire.start("watch", posts, "--speed", 20, "--port", 0)
    wait_until(lambda: first.json("/api/summary")["counted"])
    second = moodwire.run("watch", posts, "--speed", 20, "--port", 0, exit_code=1)
    assert "another moodwire is using" in second.stderr
    first.kill()

    for _ in range(2):  # It takes over the Redis that was left running, then starts one from the files.
        again = moodwire.start("watch", posts, "--speed", 20, "--port", 0)
        again.wait_for_log("the sources have ended")
        summary = again.json("/api/summary")
        assert (summary["read"], summary["topics"]["all"]) == (30_000, moodwire.tally_of_score(posts))
        assert again.stop() == 0


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGTERM])
def test_watch_stops_its_redis_and_keeps_its_counts_however_many_signals_come(moodwire, tmp_path, by):
    now_s = int(time.time())
    posts = write_lines(tmp_path / "posts.jsonl", make_posts(50, start_s=now_s - 60, end_s=now_s))
    for new in (50, 0):
        watch = moodwire.start("watch", posts, "--data-dir", "data", "--port", 0)
        watch.wait_for_log(f"the sources have ended after {new} new posts")
        assert watch.json("/api/summary")["counted"] == 50
        deadline_s = time.monotonic() + 60
        while watch.process.poll() is None and time.monotonic() < deadline_s:
            watch.process.send_signal(by)
            time.sleep(0.02)
        assert watch.process.returncode == 0
        assert not (tmp_path / "data/redis.sock").exists()  # Redis removes it as it stops.


def test_an_old_archive_is_counted_once_it_is_retimed(moodwire, tmp_path):
    posts = write_lines(tmp_path / "posts.jsonl", make_posts(50, start_s=10**9, end_s=10**9))
    for options, counted in (([], 0), (["--retime"], 50)):
        watch = moodwire.start("watch", posts, *options, "--port", 0)
        watch.wait_for_log("the sources have ended")
        assert (watch.json("/api/summary")["counted"], "--retime" in watch.log) == (counted, not options)
        assert watch.stop() == 0


def test_the_advice_works_in_the_same_folder_and_counts_nothing_twice(moodwire, tmp_path):
    now_s = int(time.time())
    old = write_lines(tmp_path / "old.jsonl", make_posts(50, start_s=10**9, end_s=10**9))
    new = write_lines(tmp_path / "new.jsonl", make_posts(7, start_s=now_s - 60, end_s=now_s, seed=1))
    for folder, files, advice, counts in (
        ("first", [old], ["--retime"], (0, 50)),
        ("second", [old, new], ["--retime", "--from-start"], (7, 57)),
    ):
        for options, counted in zip(([], advice), counts, strict=True):
            watch = moodwire.start("watch", *files, *options, "--data-dir", folder, "--port", 0)
            watch.wait_for_log("the sources have ended")
            assert watch.json("/api/summary")["counted"] == counted
            assert ("--retime --from-start" in watch.log, watch.stop()) == (not options, 0)


def test_a_deleted_post_with_no_source_leaves_the_page_and_the_folder(moodwire, tmp_path):
    now_s = int(time.time())
    lines = [{"id": text, "text": f"{text} words", "created_at": now_s} for text in ("secret", "public")]
    for notices, texts in (
        ([], {"secret words", "public words"}),
        ([{"deletes": True, "id": "secret"}], {"public words"}),
    ):
        file = write_lines(tmp_path / "posts.jsonl", lines + notices)
        watch = moodwire.start("watch", file, "--data-dir", "data", "--port", 0)
        watch.wait_for_log("the sources have ended")
        examples = watch.json("/api/examples", topic="all", start_s=now_s - 60, end_s=now_s + 60)
        assert ({post["text"] for post in examples}, watch.stop()) == (texts, 0)
        on_disk = b"".join(file.read_bytes() for file in (tmp_path / "data/appendonlydir").iterdir())
        assert {text for text in ("secret words", "public words") if text.encode() in on_disk} == texts
