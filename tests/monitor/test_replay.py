import csv
import gzip
import io
import json
import os
import random
import re
import secrets
import signal
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import moodwire as package
from moodwire.errors import MoodwireError
from moodwire.monitor.read import archive, spool
from moodwire.monitor.services.replay.tables import write_table
from support.commands import MOODWIRE
from support.streams import make_posts, write_lines

START_S = int(datetime(2021, 3, 1, tzinfo=UTC).timestamp())


@pytest.fixture
def replay(moodwire, tmp_path):
    def run(*arguments, out="out", **options):
        moodwire.run("replay", *arguments, "--out", out, **options)
        return json.loads((tmp_path / out / "summary.json").read_text())

    return run


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def report_of(folder):
    html = (folder / "out/report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'<script[^>]*id="report"[^>]*>(.*?)</script>', html, re.DOTALL)[1])


def test_totals_equal_score_and_no_output_depends_on_the_order_of_files(replay, moodwire, tmp_path):
    posts = make_posts(20_000, start_s=START_S, end_s=START_S + 5 * 86_400)
    later_edits = [
        post | {"text": "edited: awful", "created_at": "2021-03-06T00:00:00Z"} for post in posts[:100]
    ]
    first = write_lines(tmp_path / "a.jsonl", random.Random(0).sample(posts[:12_000], 12_000))
    second = write_lines(tmp_path / "b.jsonl", later_edits + posts[11_000:])
    topics = ["--topic", "all=*", "--topic", "zorvex", "--topic", "none=nowhere"]

    summary = replay(first, second, *topics)
    assert (summary["read"], summary["counted"], summary["dropped"]) == (21_100, 20_000, {"duplicate": 1100})
    assert summary["topics"]["all"] == moodwire.tally_of_score(write_lines(tmp_path / "all.jsonl", posts))
    assert summary["topics"]["zorvex"]["posts"] == sum("Zorvex" in post["text"] for post in posts)
    series = pl.read_parquet(tmp_path / "out/timeseries.parquet")
    assert series.filter(topic="all")["posts"].sum() == 20_000
    assert series.filter(topic="none").select(pl.len(), pl.col("posts").sum(), pl.col("net").count()).row(
        0
    ) == (240, 0, 0)

    replay(second, first, *topics, out="again")
    for name in ("summary.json", "timeseries.csv", "timeseries_by_language.csv", "report.html"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


def test_days_follow_a_zone_that_changed(replay, tmp_path):
    posts = [{"text": "good", "created_at": at} for at in ("2024-06-01T18:30Z", "2024-01-01T18:30Z")]
    replay(write_lines(tmp_path / "a.jsonl", posts), "--every", "1d", "--timezone", "Asia/Almaty")
    days = rows(tmp_path / "out/timeseries.csv")
    assert [day["start"] for day in days if day["posts"] == "1"] == [
        "2024-01-02T00:00:00+06:00",
        "2024-06-01T00:00:00+05:00",
    ]
    assert len(days) == len({day["start"][:10] for day in days}) == 152


def test_stray_dates_are_counted_without_setting_the_scale(replay, tmp_path):
    honest = [{"text": "good", "created_at": f"2021-03-01T10:{minute:02}:00Z"} for minute in range(11)]
    strays = [
        {"text": "good", "created_at": at} for at in ("2022-03-01T10:00:00Z", "2099-01-01T00:00:00Z", None)
    ]
    summary = replay(write_lines(tmp_path / "a.jsonl", [honest[0], *strays, *honest[1:]]))
    assert (summary["counted"], summary["future"], summary["undated"]) == (14, 1, 1)
    assert [(row["start"][:16], row["posts"]) for row in rows(tmp_path / "out/timeseries.csv")] == [
        *((post["created_at"][:16], "1") for post in honest),
        ("2022-03-01T10:00", "1"),
        ("", "2"),
    ]


def test_text_stays_text_and_long_ids_stay_whole(replay, tmp_path):
    texts = ["=cmd|' /C calc'!A0", "@user hi", " -1 bad", 'plain, "quoted"\nтекст']
    posts = [
        {"id": 1700000000000000001 + n, "text": text, "created_at": START_S} for n, text in enumerate(texts)
    ]
    replay(write_lines(tmp_path / "a.jsonl", posts), "--topic", "+all=*", "--posts")
    written = rows(tmp_path / "out/scored_posts.csv")
    assert [row["id"] for row in written] == [str(post["id"]) for post in posts]
    assert [row["text"] for row in written] == [*("'" + text for text in texts[:3]), texts[3]]
    assert rows(tmp_path / "out/timeseries.csv")[0]["topic"] == "'+all"
    assert pl.read_parquet(tmp_path / "out/scored_posts.parquet")["text"].to_list() == texts


def test_a_crisis_is_found_and_explained(replay, tmp_path):
    crisis_s = START_S + 4 * 86_400
    calm = make_posts(12_000, start_s=START_S, end_s=START_S + 5 * 86_400)
    crisis = make_posts(1500, start_s=crisis_s, end_s=crisis_s + 7200, seed=1)
    for number, post in enumerate(crisis):
        post["text"] = f"{['awful', 'I hate this', 'terrible'][number % 3]} blackout at Zorvex, day {number}"
    shifts = replay(write_lines(tmp_path / "a.jsonl", calm + crisis), "--topic", "zorvex")["shifts"]
    assert Counter(shift["kind"] for shift in shifts) == {"fall": 1, "surge": 1}
    for shift in shifts:
        assert abs(datetime.fromisoformat(shift["start"]).timestamp() - crisis_s) <= 3600
        assert "blackout" in " ".join(shift["words"])
        assert "blackout" in shift["examples"][0]["text"]


def test_a_cut_off_file_keeps_what_was_read_and_fails(replay, tmp_path):
    whole = gzip.compress(
        write_lines(tmp_path / "a", make_posts(30_000, start_s=START_S, end_s=START_S + 99)).read_bytes()
    )
    (tmp_path / "cut.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    summary = replay("cut.jsonl.gz", exit_code=1)
    assert 10_000 < summary["counted"] < 20_000
    assert summary["unread"].startswith("cut.jsonl.gz")


def test_undated_text_gives_totals(replay):
    summary = replay("-", "--posts", "--openmetrics", stdin="I love it\nI hate it\n")
    assert summary["topics"] == {
        "all": {"posts": 2, "negative": 1, "neutral": 0, "positive": 1, "unscored": 0}
    }


def dated(*times, text="good"):
    return [{"text": text, "created_at": time} for time in times]


def test_the_timeline_is_the_archives_however_few_or_outnumbered_its_posts(replay, tmp_path):
    burst = make_posts(20_000, start_s=START_S, end_s=START_S + 2 * 86_400)
    around = make_posts(90, start_s=START_S - 30 * 86_400, end_s=START_S + 30 * 86_400, seed=1)
    placeholders = dated("1970-01-01T00:00:01Z", "1970-01-02T00:00:00Z")
    status = replay(write_lines(tmp_path / "a.jsonl", burst + around + placeholders))["status"]
    assert (status["complete_since"][:10], status["counted_until"][:10]) == ("2021-01-30", "2021-03-30")

    few = dated(*(START_S + hours * 3600 for hours in (0, 96, 97, 98, 99, 192)))
    summary = replay(write_lines(tmp_path / "b.jsonl", few), "--topic", "nowhere")
    assert (summary["status"]["complete_since"], summary["status"]["counted_until"]) == (
        "2021-03-01T00:00:00Z",
        "2021-03-09T00:01:00Z",
    )
    assert {row["posts"] for row in rows(tmp_path / "out/timeseries.csv")} == {"0"}


def test_dates_without_times_are_charted_in_days(replay, tmp_path):
    replay(write_lines(tmp_path / "a.jsonl", dated("2021-03-01", "2021-03-03")), "--timezone", "Asia/Almaty")
    assert [row["posts"] for row in rows(tmp_path / "out/timeseries.csv")] == ["1", "0", "1"]


def test_a_deleted_post_or_account_is_in_no_output(replay, tmp_path):
    posts = [
        {"deletes": True, "id": "1"},
        *({"id": str(n), "text": f"secret {n}", "author": f"a{n}", "created_at": START_S} for n in (1, 2)),
        {"id": "3", "text": "this stays", "author": "a3", "created_at": START_S},
        {"deletes": True, "author": "a2"},
    ]
    summary = replay(write_lines(tmp_path / "a.jsonl", posts), "--posts")
    assert (summary["counted"], summary["dropped"]) == (1, {"deleted": 2, "not_a_post": 2})
    assert pl.read_parquet(tmp_path / "out/scored_posts.parquet")["text"].to_list() == ["this stays"]
    assert [row["text"] for row in rows(tmp_path / "out/scored_posts.csv")] == ["this stays"]
    assert [post["text"] for post in report_of(tmp_path)["examples"]["all"]] == ["this stays"]
    assert "secret" not in json.dumps([report_of(tmp_path), summary])


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_replay_leaves_nothing_behind(moodwire, tmp_path, by):
    running = moodwire.start("replay", "-", "--out", "out", "--posts", stdin=subprocess.PIPE)
    held = Path(f"/proc/{running.process.pid}/fd")
    for batch in range(100):  # Until the posts no longer fit in memory.
        lines = (json.dumps({"text": secrets.token_hex(1000)}) + "\n" for _ in range(1000))
        running.process.stdin.write("".join(lines).encode())
        if batch > 8 and any(str(tmp_path / "out") in os.path.realpath(file) for file in held.iterdir()):
            break
    else:
        pytest.fail("nothing was ever written to disk")
    running.stop(by)
    assert list((tmp_path / "out").iterdir()) == []


def test_outputs_replace_the_old_ones_all_together_or_not_at_all(replay, moodwire, tmp_path):
    replay(write_lines(tmp_path / "a.jsonl", dated(START_S)), "--posts")
    before = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    many = [{"text": secrets.token_hex(100), "created_at": START_S} for _ in range(20_000)]
    command = [*MOODWIRE, "replay", write_lines(tmp_path / "b.jsonl", many), "--out", "out", "--posts"]
    # A limit on the size of files that only scored_posts.csv, which is written late, goes over.
    limited = ["sh", "-c", 'ulimit -f 8000; exec "$@"', "sh", *command]
    done = subprocess.run(limited, cwd=tmp_path, env=moodwire.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "Error: cannot write to out: File too large",
    )
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_a_disk_that_fills_during_a_parquet_file_is_an_error_of_writing():
    with Path("/dev/full").open("wb", buffering=0) as full, pytest.raises(OSError, match="No space left"):
        write_table(
            {"a.csv": io.BytesIO(), "a.parquet": full}.get,
            "a",
            lambda: iter([pl.DataFrame({"a": [1]})]),
            is_ascii=True,
        )


def test_a_report_spends_its_posts_on_busy_buckets_and_on_undated_ones(replay, tmp_path):
    calm = make_posts(6000, start_s=START_S, end_s=START_S + 10 * 86_400)
    busy = make_posts(3000, start_s=START_S + 5 * 86_400, end_s=START_S + 5 * 86_400 + 3600, seed=1)
    undated = [{"text": f"no date {number}"} for number in range(100)]
    replay(write_lines(tmp_path / "a.jsonl", calm + busy + undated))
    hours = Counter((post["time"] or "")[:13] for post in report_of(tmp_path)["examples"]["all"])
    (busiest, most), (_, next_most) = hours.most_common(2)
    assert (busiest, hours[""] > 0) == ("2021-03-06T00", True)
    assert most > 4 * next_most
    assert len(hours) > 220


def test_of_many_long_posts_only_the_shortest_get_shares(monkeypatch, tmp_path):
    monkeypatch.setattr("moodwire.monitor.read.posts._SQUARED_WORDS", 100)
    texts = ["Zorvex is " + "really " * 20 + "awful", "Zorvex is awful"]
    package.replay(pl.Series(texts), "zorvex").write(tmp_path / "out")
    parts = {post["text"]: post["parts"] for post in report_of(tmp_path)["examples"]["zorvex"]}
    assert [(part["share"], part["matched"]) for part in parts[texts[0]]] == [(None, True), (None, False)]
    assert min(part["share"] for part in parts[texts[1]]) < 0


def test_a_report_keeps_the_buckets_asked_for_or_says_why_not(moodwire, tmp_path):
    for days, every_s in ((10, 60), (100, 300)):
        posts = write_lines(tmp_path / "a.jsonl", dated(START_S + 1, START_S + days * 86_400 + 60))
        log = moodwire.run("replay", posts, "--every", "1m", "--out", "out").stderr
        report = report_of(tmp_path)
        assert report["series"]["all"]["every_s"] == every_s
        assert bool(report["chart_note"]) == ("buckets of 5m" in log) == (every_s != 60)


def test_scored_posts_say_where_each_came_from_with_the_kept_fields(replay, tmp_path):
    (tmp_path / "a.csv").write_text("text,Region,label,likes\nnothing,west,a,1\nI love tea,=north,b,7\n")
    replay("a.csv", "--topic", "tea", "--posts", "--keep-field", "Region", "--keep-field", "label")
    (row,) = rows(tmp_path / "out/scored_posts.csv")
    assert {name: row[name] for name in ("file", "row", "engagement", "Region", "field_label", "label")} == {
        "file": "a.csv",
        "row": "3",
        "engagement": "7",
        "Region": "'=north",
        "field_label": "b",
        "label": "positive",
    }


def test_a_notebook_gets_frames_whose_rows_join_back(tmp_path):
    posts = pl.DataFrame(make_posts(500, start_s=START_S, end_s=START_S + 86_400)).drop("id")
    result = package.replay(posts, {"z": "zorvex", "q": "quillo"}, every="6h")
    joined = result.posts.join(posts.with_row_index("row"), "row", suffix="_given")
    assert joined["text"].equals(joined["text_given"], check_names=False)
    assert len(joined) == result.series["posts"].sum() == posts["text"].str.contains("Zorvex|Quillo").sum()
    assert (len(result.series), result.shifts.columns[:2]) == (8, ["topic", "kind"])

    from_file = package.replay(
        write_lines(tmp_path / "a.jsonl", posts.to_dicts()), ["z=zorvex", "q=quillo"], every="6h"
    )
    assert from_file.series.equals(result.series)
    assert package.replay(posts["text"], "zorvex").posts["row"].equals(result.posts.filter(topic="z")["row"])
    result.write(tmp_path / "out")
    assert pl.read_parquet(tmp_path / "out/scored_posts.parquet").equals(result.posts)


def test_a_notebook_that_gives_a_list_of_texts_is_told_to_give_a_frame():
    with pytest.raises(MoodwireError, match=r"I love it: no such file.*give them as a frame"):
        package.replay(["I love it", "I hate it"])


def test_an_archive_too_large_for_memory_gives_the_same_results(monkeypatch):
    posts = pl.DataFrame(make_posts(20_000, start_s=START_S, end_s=START_S + 86_400)).sample(
        20_000, shuffle=True, seed=0
    )
    whole = package.replay(posts, ["zorvex", "*"])
    monkeypatch.setattr(archive, "_MATCHES_IN_MEMORY", 5000)
    monkeypatch.setattr(spool, "_RUN_MATCHES", 5000)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 5000)
    monkeypatch.setattr(spool, "_UNPACKED_BYTES", 5000)
    in_parts = package.replay(posts, ["zorvex", "*"])
    assert in_parts.posts.equals(whole.posts)
    assert in_parts.series.equals(whole.series)
    assert whole.posts["copy"].sum() == whole.series["copies"].sum() > 0


def test_importing_the_package_loads_no_library():
    program = "import sys, moodwire; assert not {'polars', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
