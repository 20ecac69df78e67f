"""The history on a real S3 server, and in other programs' hands."""

from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from deltalake import DeltaTable

from moodwire.ingest.progress import Move
from moodwire.monitor.history import table
from moodwire.monitor.history.retention import Retention
from moodwire.monitor.history.store import History
from moodwire.monitor.history.table import HistoryError
from moodwire.monitor.history.upkeep import Upkeep
from support.histories import DAY_MS, NOON_MS, found, keep, post
from support.s3 import S3


def test_on_s3_racing_writers_keep_each_post_once_and_deleted_text_leaves_the_bucket(
    tmp_path, monkeypatch, shipped_classifier
):
    location = "s3://posts/our/history"

    def write(number):
        own = History(location)
        return sum(keep(own, [post(n, f"shared {n}"), post(f"{number}-{n}")]) for n in range(4))

    monkeypatch.setattr(table, "GRACE_S", 0)
    with S3(tmp_path) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        with ThreadPoolExecutor(2) as pool:
            assert sum(pool.map(write, range(2))) == 12
        history = History(location)
        history.topics.put("a", "b", 1)
        keep(history, [{"deletes": True, "source": "test", "id": "0"}])
        upkeep = Upkeep(history, Retention(), None)
        upkeep.tidy(now_ms=NOON_MS + DAY_MS)
        upkeep.vacuum()

        texts = found(History(location), shipped_classifier)["text"]
        assert (len(texts), "shared 0" in texts, len(history.topics.all())) == (11, False, 1)
        stored = [path.name for path in (tmp_path / "data/posts/our/history").glob("part-*")]
        assert stored == [file.name for file in history.posts.latest().files]
        assert (len(stored), history.status().posts) == (1, 11)

        with pytest.raises(HistoryError, match="cannot use the history at s3://absent"):
            keep(History("s3://absent/history"), [post(1)])
    for opened in (history, History(location)):
        with pytest.raises(HistoryError, match="cannot use the history"):
            opened.status()


def test_pandas_and_duckdb_open_the_table(tmp_path):
    history = History(str(tmp_path))
    for n in range(3):
        keep(history, [post(n, f"text {n}", engagement=n)])
    Upkeep(history, Retention(), None).tidy(now_ms=NOON_MS + DAY_MS)

    frame = DeltaTable(tmp_path).to_pandas(engine="datafusion").sort_values("id")
    assert list(frame["text"]) == ["text 0", "text 1", "text 2"]
    posts = duckdb.from_arrow(DeltaTable(tmp_path).to_pyarrow_dataset())
    days = posts.aggregate("epoch_ms(time_ms)::date::text AS day, count(*), sum(engagement)", "day")
    assert days.fetchall() == [("2024-10-04", 3, 3)]


def test_another_programs_commit_does_not_lose_the_ledger(tmp_path):
    keep(History(str(tmp_path)), [post(1)], moves=[Move("p", None, "t:1")])
    DeltaTable(tmp_path).alter.set_table_description("our posts")
    assert History(str(tmp_path)).ledger().positions == {"p": "t:1"}
