"""A row counts once, however its file is exported again, grows, or is read."""

import io
import json
import sys
from threading import Event

import numpy as np
import polars as pl
import pytest

from moodwire.ingest.files import ReadOptions, identity, open_archives, recognise_grown_files, streams
from moodwire.ingest.items import SOURCE_NAME, SourceError
from support.reading import posts, read_items, texts


def row(number):
    return f"2024-03-14 18:{number // 60 % 60:02}:{number % 60:02},post {number}\n"


def line(number):
    time, text = row(number).strip().split(",")
    return json.dumps({"created_at": time, "text": text}) + "\n"


def identities(*paths, **options):
    return set(posts(read_items(*paths, **options)).select("source", "id").rows())


def test_a_table_exported_again_with_new_rows_on_top_adds_only_those(saved):
    old = saved("date,text\n" + "".join(map(row, range(999, -1, -1))), "old")
    new = saved("date,text\n" + "".join(map(row, range(1009, -1, -1))), "new")
    assert len(identities(old, new)) == 1010


@pytest.mark.parametrize("table", ["date,text\n{}", "id,date,text\n1,{}"])
def test_another_timezone_gives_the_same_posts_at_other_times(table, saved):
    path = saved(table.format(row(1)))
    assert identities(path, timezone="Asia/Almaty") == identities(path)
    assert (
        read_items(path)["created_at_ms"][0] - read_items(path, timezone="Asia/Almaty")["created_at_ms"][0]
        == 18e6
    )


def test_equal_rows_in_one_file_are_apart_and_authors_tell_files_apart(saved, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 30_000)
    ann = saved("user,date,text\n" + f"ann,{row(1)}" * 10_000, "ann")
    fewer, bo = saved(f"user,date,text\nann,{row(1)}", "fewer"), saved(f"user,date,text\nbo,{row(1)}", "bo")
    assert [len(identities(*paths)) for paths in ([ann], [ann, fewer], [ann, bo])] == [10_000, 10_000, 10_001]


def test_repeats_are_numbered_as_a_plain_count_would_and_the_oldest_are_forgotten(monkeypatch):
    hashes = np.random.default_rng(0).integers(0, 300, 2_000).astype(np.uint64)
    repeats = identity._Repeats()
    numbers = np.concatenate([repeats.number(part) for part in np.split(hashes, [1, 5, 400, 410, 1_500])])
    assert numbers.tolist() == [int((hashes[: at + 1] == each).sum()) for at, each in enumerate(hashes)]
    monkeypatch.setattr(identity, "_RUN_ROWS", 1)
    repeats = identity._Repeats()
    assert max(repeats.number(hashes[:1])[0] for _ in range(40)) == identity._FULL_RUNS + 1


def test_dated_lines_piped_twice_are_the_same_posts(monkeypatch):
    found = set()
    for _ in range(2):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO("".join(map(line, range(10))).encode()))
        )
        found |= identities("-")
    assert len(found) == 10


@pytest.mark.parametrize("post_id", ["42", "1768343838520246273", "7500000000000000001"])
def test_a_notice_with_no_source_names_its_post(post_id, saved):
    post = saved({"id": post_id, "text": "hi", "created_at": "2024-03-14T18:30:00Z"}, "post")
    items = read_items(post, saved({"deletes": True, "id": post_id}, "notice"))
    assert (
        posts(items).select(SOURCE_NAME, "id").row(0)
        in items.filter("deletes").select(SOURCE_NAME, "id").rows()
    )


class Runs:
    """Reads files as `ingest` and `watch` do, each time from the cursors that the last run saved."""

    def __init__(self, cursors=()):
        self.cursors = dict(cursors)

    def read(self, *paths, before_reading=lambda: None):
        archives, frames = open_archives(list(map(str, paths)), ReadOptions()), []
        recognise_grown_files(archives, self.cursors.values())
        before_reading()
        for archive in archives:
            try:
                for batch in archive.batches(self.cursors.get(archive.key), Event()):
                    self.cursors[batch.source_key] = batch.cursor
                    frames.append(batch.items)
            except SourceError as error:
                assert "cut off" in str(error)  # noqa: PT017
        return texts(pl.concat(frames)) if frames else []


@pytest.mark.parametrize("write", [line, lambda number: f"post {number}\n"])
def test_a_small_log_keeps_one_cursor_as_it_grows(write, saved):
    runs, start = Runs(), 0
    for count in (2, 4, 4, 5, 9_000, 9_001):
        assert runs.read(saved("".join(map(write, range(count))))) == [
            f"post {n}" for n in range(start, count)
        ]
        start = count
    assert len(runs.cursors) == 1


def test_files_that_start_alike_keep_their_own_cursors(saved):
    runs, first = Runs(), saved("one\n", "first")
    assert runs.read(first) == ["one"]
    files = first, saved("one\ntwo\n", "second"), saved("one\nthree\n", "third")
    assert runs.read(*files) == ["one", "two", "one", "three"]
    assert runs.read(*files) == []


@pytest.mark.parametrize(
    "whole",
    [
        "date,text\n" + "".join(map(row, range(4))),
        "".join(map(line, range(4))),
        "date,text\n" + row(0) + row(1).replace("post 1", '"post\n1,\nand\nso on"') + row(2) + row(3),
    ],
    ids=["csv", "json", "quoted"],
)
def test_a_row_counts_once_wherever_its_writing_was_interrupted(whole, saved):
    start = whole.index("\n", whole.index("post 0")) + 1
    for cut in range(start, whole.index("post 2") + 1, 2):
        runs = Runs()
        found = runs.read(saved(whole[:cut])) + runs.read(saved(whole))
        assert (len(found), found[0], found[-1]) == (4, "post 0", "post 3"), whole[:cut]


def test_a_line_that_is_finished_while_the_file_is_read_is_read_whole_the_next_time(saved):
    whole, runs = "date,text\n" + "".join(map(row, range(3))), Runs()
    path = saved(whole[: whole.index("st 1")])
    assert runs.read(path, before_reading=lambda: saved(whole)) == ["post 0"]
    assert runs.read(path) == ["post 1", "post 2"]


def test_cursors_and_undated_ids_of_the_first_release_still_hold(saved):
    """The values are those that it gave for these files."""
    path = saved("one\ntwo\nthree")
    assert read_items(path)["id"].to_list() == [
        "42dcb42cee29-1-7ebf5260",
        "42dcb42cee29-2-95d7e2f4",
        "42dcb42cee29-3-9e1247f8",
    ]
    assert Runs({"file:9f393f70794804f1": "3:13:9f393f70794804f1"}).read(
        saved("one\ntwo\nthree\nfour\n")
    ) == ["four"]
    assert identities(saved(f"id,date,text\n1,{row(1)}")) == {("file#4d2d841c", "1")}
