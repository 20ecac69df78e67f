import random
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest
from deltalake import DeltaTable

from moodwire.ingest.progress import Move, Progress
from moodwire.monitor.counts.layout import TopicEdit
from moodwire.monitor.history import search, table, writer
from moodwire.monitor.history.retention import Retention
from moodwire.monitor.history.search import Cancelled, Search, Selection
from moodwire.monitor.history.store import History
from moodwire.monitor.history.table import HistoryError
from moodwire.monitor.history.upkeep import Upkeep
from moodwire.monitor.history.writer import HistoryWriter, StaleAppend
from moodwire.monitor.topics.config import Topic
from support.histories import DAY_MS, EVERYTHING, NOON_MS, found, keep, post, texts_on_disk

ZORVEX = Topic("zorvex", "zorvex")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my [posts] 100% #1 é"


@pytest.fixture
def history(folder):
    return History(str(folder))


@pytest.fixture
def ids(history, shipped_classifier):
    return lambda *topic, **selection: found(history, shipped_classifier, *topic, **selection)["id"].to_list()


@pytest.fixture
def tidy(history, shipped_classifier):
    def run(now_ms, **retention):
        Upkeep(history, Retention(**retention), lambda: shipped_classifier).tidy(now_ms=now_ms)

    return run


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(table, "GRACE_S", 0)


def test_a_search_gives_the_scored_matches_of_a_span_newest_first(history, shipped_classifier, ids):
    keep(history, [post(1, "Zorvex is wonderful, I love it", NOON_MS - 3), post(2, "nice weather")])
    keep(history, [post(3, "I hate zorvex, it is awful", NOON_MS - 1, engagement=7, fields={"a": "b"})])
    matches = found(history, shipped_classifier, ZORVEX)
    assert matches.select("id", "label", "engagement", "fields").rows() == [
        ("3", "negative", 7, '{"a":"b"}'),
        ("1", "positive", None, None),
    ]
    assert ids(ZORVEX, start_ms=NOON_MS - 3, end_ms=NOON_MS - 1) == ["1"]
    assert ids(ZORVEX, within=Topic("", "awful")) == ids(ZORVEX, after=pl.col("label") == "negative") == ["3"]
    assert ids(before=pl.col("engagement") > 1) == ["3"]
    assert ids(start_ms=5, end_ms=5) == []
    assert history.field_names() == ["a"]


def test_opening_and_searching_write_nothing(history, folder, ids):
    assert ids() == []
    assert history.status().posts == 0
    assert history.topics.all() == []
    assert not folder.exists()


def test_a_shuffled_archive_comes_in_order_while_little_waits_and_files_are_replaced(
    history, shipped_classifier, monkeypatch, tidy
):
    monkeypatch.setattr(table, "FILE_ROWS", 50)
    monkeypatch.setattr(search, "_MAX_WAITING", 60)
    draw = random.Random(0)
    for batch in range(10):
        keep(history, [post(f"{batch}-{n}", at_ms=NOON_MS - draw.randrange(4)) for n in range(30)])
    frames = Search(history, shipped_classifier).matches(Selection([EVERYTHING]))
    first = next(frame for frame in frames if len(frame))
    monkeypatch.setattr(table, "FILE_ROWS", 100)
    old = history.posts.latest().files
    tidy(NOON_MS + DAY_MS)
    history.posts.discard(list(set(old) - set(history.posts.latest().files)))
    places = pl.concat([first, *frames]).select("time_ms", "hash").rows()
    assert len(first) < 300 == len(set(places))
    assert places == sorted(set(places), reverse=True)


def test_a_large_question_gives_the_posts_of_lowest_hash_and_can_be_cancelled(history, shipped_classifier):
    for batch in range(3):
        keep(history, [post(f"{batch}-{n}", at_ms=NOON_MS - n) for n in range(2000)])
    searching, selection = Search(history, shipped_classifier), Selection([EVERYTHING])
    whole, sample = searching.sample(selection, 6000), searching.sample(selection, 500)
    assert (whole.share, whole.total) == (1, 6000)
    assert sorted(sample.posts["hash"]) == sorted(whole.posts["hash"])[:500]
    assert sample.total == pytest.approx(6000, rel=0.15)
    for expected in (1000, 6000, 60_000):  # A wrong guess costs only time.
        guessed = searching.sample(selection, 500, expected=expected)
        assert (guessed.posts["hash"].to_list(), guessed.share) == (
            sample.posts["hash"].to_list(),
            sample.share,
        )

    cancel = Event()
    frames = searching.matches(selection, cancel)
    next(frames)
    cancel.set()
    with pytest.raises(Cancelled):
        next(frames)


def test_a_post_is_kept_once_and_the_first_stands(history, shipped_classifier):
    assert keep(history, [post(1, "first"), post(1, "second"), {"text": "no id"}, {"text": "no id"}]) == 3
    assert keep(history, [post(1, "third", NOON_MS - DAY_MS), {"text": "no id"}]) == 1
    assert sorted(found(history, shipped_classifier)["text"]) == ["first", "no id", "no id", "no id"]


def test_an_old_post_is_known_however_many_came_since(history, monkeypatch):
    monkeypatch.setattr(writer, "KNOWN_POSTS", 2)
    for n in range(6):
        keep(history, [post(n, at_ms=NOON_MS + n)], NOON_MS + n)
    assert keep(history, [post(0)], NOON_MS + 9) == 0


def test_writers_that_race_keep_each_post_once(folder, ids):
    def write(number):
        own = History(str(folder))
        return sum(keep(own, [post(n), post(f"{number}-{n}")]) for n in range(8))

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(write, range(3))) == 32
    assert len(ids()) == len(set(ids())) == 32


def test_a_write_from_a_position_that_was_passed_is_refused(history, folder, ids):
    keep(history, [{"text": "one"}], moves=[Move("p", None, "t:1")])
    with pytest.raises(StaleAppend):
        keep(History(str(folder)), [{"text": "one"}], moves=[Move("p", None, "t:1")])
    assert len(ids()) == 1
    assert History(str(folder)).ledger().positions == {"p": "t:1"}


def test_deleted_posts_and_accounts_leave_answers_at_once_and_then_the_disk(
    no_grace, history, folder, shipped_classifier, ids, tidy
):
    keep(history, [{"deletes": True, "source": "test", "id": "overtaken"}])
    keep(history, [post("overtaken", "secret 0"), post(1, "secret 1", source="file#0123abcd")])
    keep(history, [post(2, "secret 2", author="ann"), post(3, "stays", author="ann", source="other")])
    labelled = found(history, shipped_classifier).filter(id="1")
    history.labels.put(labelled, EVERYTHING, "negative", random=False, now_ms=NOON_MS)
    notices = [{"source": "file", "id": "1"}, {"source": "test", "author": "ann"}]
    keep(history, [{"deletes": True, **notice} for notice in notices])
    assert ids() == ["3"]
    assert history.labels.all().is_empty()
    assert texts_on_disk(folder) == {"secret 1", "secret 2", "stays"}

    tidy(NOON_MS + DAY_MS // 4)
    Upkeep(history, Retention(), None).vacuum()
    assert texts_on_disk(folder) == {"stays"}
    assert history.unpurged_since_ms() is None
    assert keep(history, [post(2, "secret 2", author="ann")], NOON_MS + DAY_MS // 2) == 0


def test_all_posts_stay_seven_days_and_those_of_a_topic_ninety(history, ids, tidy):
    keep(history, [post(1, "zorvex"), post(2, "other")], moves=[Move("p", None, None, NOON_MS + 8 * DAY_MS)])
    tidy(NOON_MS + 8 * DAY_MS)
    assert len(ids()) == 2, "nobody has said which topics are counted"
    history.count_topics([ZORVEX], now_ms=NOON_MS)
    tidy(NOON_MS + 7 * DAY_MS)
    assert len(ids()) == 2
    tidy(NOON_MS + 8 * DAY_MS)
    assert ids() == ["1"]

    later = Topic("later", "other")
    history.count_topics([later], now_ms=NOON_MS + 8 * DAY_MS)  # By mistake.
    history.count_topics([ZORVEX, later], now_ms=NOON_MS + 8 * DAY_MS)
    starts_ms = [history.whole(key)[0][0] for key in (ZORVEX.key, later.key, None)]
    assert starts_ms == [0, NOON_MS + 1000, NOON_MS + 1000]
    tidy(NOON_MS + 90 * DAY_MS)
    assert ids() == ["1"]
    tidy(NOON_MS + 91 * DAY_MS)
    assert ids() == []
    assert history.whole(ZORVEX.key)[0][0] == NOON_MS + 1000


def test_over_its_size_the_oldest_posts_go_first(history, folder, ids, tidy):
    for n in range(4):
        keep(history, [post(n, at_ms=NOON_MS + n)], NOON_MS + n)
    limit = history.status().bytes * 0.6
    tidy(NOON_MS + 9, gigabytes=limit / 1e9)
    assert ids() == ["3", "2"]
    assert history.status().whole_since_ms == NOON_MS + 2
    assert sum(path.stat().st_size for path in folder.glob("*.parquet")) <= limit


def test_small_files_are_merged_and_only_the_historys_own_dead_files_deleted(
    no_grace, history, folder, ids, tidy
):
    for n in range(17):
        keep(history, [post(n)])
    history.topics.put("a", "b", 1)
    (folder / "notes.txt").write_text("mine")
    tidy(NOON_MS)
    Upkeep(history, Retention(), None).vacuum()
    assert len(ids()) == 17
    assert len(list(folder.glob("*.parquet"))) == 1
    assert (folder / "notes.txt").exists()
    assert len(History(str(folder)).topics.all()) == 1


def test_its_files_are_private_and_it_takes_over_no_folder(history, folder, tmp_path):
    keep(history, [post(1)])
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.glob("*.parquet"))] == [
        0o700,
        0o600,
    ]
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(HistoryError, match="holds other files"):
        keep(History(str(tmp_path)), [post(1)])


def test_a_later_format_is_refused(history, folder, monkeypatch):
    monkeypatch.setattr(table, "FORMAT", "2")
    keep(history, [post(1)])
    monkeypatch.undo()
    with pytest.raises(HistoryError, match="has format 2 and this version reads 1"):
        History(str(folder)).status()


def test_a_label_overrides_the_model_for_its_topic_follows_it_and_can_be_undone(history, shipped_classifier):
    def labels(topic):
        return found(history, shipped_classifier, topic).select("label", "model_label").row(0)

    keep(history, [post(1, "Zorvex is wonderful, I love it")])
    match = found(history, shipped_classifier, ZORVEX)
    history.labels.put(match, ZORVEX, "negative", random=True, now_ms=5)
    for topic in (ZORVEX, Topic("renamed", "zorvex"), Topic("zorvex", "zorvex OR zorvx")):
        assert labels(topic) == ("negative", "positive")
    assert labels(EVERYTHING) == ("positive", "positive")
    assert history.labels.all().select("hash", "random").rows() == [(match["hash"][0], True)]

    history.labels.put(match, ZORVEX, None, random=False, now_ms=4)  # From a server whose clock is slow.
    assert labels(ZORVEX) == ("positive", "positive")
    assert history.labels.all().is_empty()


def test_topics_and_shifts_outlive_their_process(history, folder):
    for at_ms in range(1, 24):
        history.topics.put("a", f"query {at_ms}", at_ms)
    history.topics.put("b", None, 30)
    history.shifts.put({"x": "{}", "y": "[]"}, now_ms=1)
    history.shifts.remove(["x"])
    again = History(str(folder))
    assert again.topics.all() == [TopicEdit("a", "query 23", 23), TopicEdit("b", None, 30)]
    assert again.shifts.all() == {"y": "[]"}
    assert len(again.topics.table.latest().files) < 10


def test_the_log_is_checkpointed_and_cleaned(no_grace, history, folder):
    history.posts.create()
    for n in range(1, 105):
        history.posts.replace([], amend=lambda _, n=n: str(n))
    assert len(list((folder / "_delta_log").iterdir())) < 20
    assert History(str(folder)).posts.latest().note == "104"


_KILLED_UPKEEP = """
import os, signal, sys
from moodwire.monitor.history.retention import Retention
from moodwire.monitor.history.store import History
from moodwire.monitor.history.table import HistoryTable
from moodwire.monitor.history.upkeep import Upkeep

def commit(*arguments, real=HistoryTable.commit):
    if sys.argv[2] == "after":
        real(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

HistoryTable.commit = commit
Upkeep(History(sys.argv[1]), Retention(), None).tidy(now_ms=int(sys.argv[3]))
"""


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_compaction_that_is_killed_at_its_commit_leaves_each_post_once(
    no_grace, history, folder, ids, tidy, moment
):
    for n in range(3):
        keep(history, [post(n)])
    killed = subprocess.run([sys.executable, "-c", _KILLED_UPKEEP, folder, moment, str(NOON_MS + DAY_MS)])
    assert (killed.returncode, len(list(folder.glob("*.parquet")))) == (-signal.SIGKILL, 4)
    assert sorted(ids()) == ["0", "1", "2"]
    tidy(NOON_MS + DAY_MS)
    Upkeep(history, Retention(), None).vacuum()
    assert (sorted(ids()), len(list(folder.glob("*.parquet")))) == (["0", "1", "2"], 1)


def test_a_history_that_is_removed_while_in_use_starts_afresh(history, folder, ids):
    for n in range(3):
        keep(history, [post(n)])
    shutil.rmtree(folder)
    assert keep(history, [post(0)]) == 1
    assert (ids(), History(str(folder)).status().posts) == (["0"], 1)


def test_a_last_commit_that_a_power_cut_emptied_is_made_again(history, folder, shipped_classifier):
    keep(history, [post(1)], moves=[Move("p", None, "t:1")])
    keep(history, [post(2)], moves=[Move("p", "t:1", "t:2")])
    max((folder / "_delta_log").glob("*.json")).write_bytes(b"")
    again = History(str(folder))
    assert keep(again, [post(2)], moves=[Move("p", "t:1", "t:2")]) == 1
    assert len(found(again, shipped_classifier)) == 2


def test_a_commit_whose_answer_was_lost_keeps_its_files(history, ids, monkeypatch):
    def commit_twice(*arguments, real=DeltaTable.create_write_transaction, **options):
        real(*arguments, **options)
        real(*arguments, **options)

    monkeypatch.setattr(DeltaTable, "create_write_transaction", commit_twice)
    assert keep(history, [post(1)], moves=[Move("p", None, "t:1")]) == 1
    assert ids() == ["1"]


def test_it_is_kept_as_far_as_its_slowest_input_that_still_exists(history):
    def kept_until_ms(inputs, **until_ms):
        moves = tuple(Move(key, None, None, ms) for key, ms in until_ms.items())
        HistoryWriter(history).append(None, Progress(moves, inputs), now_ms=NOON_MS)
        return history.status().kept_until_ms

    assert kept_until_ms(("a", "b"), a=5) == 0
    assert kept_until_ms(("a", "b"), b=3) == 3
    assert kept_until_ms(("a",), a=9) == 9
