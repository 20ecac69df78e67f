import csv
import gzip
import json
import random
from collections import Counter
from datetime import UTC, datetime

import polars as pl
import pytest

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
