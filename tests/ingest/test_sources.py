import json
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import count, islice
from threading import Event, Timer

import pytest

from moodwire.ingest.files import ReadOptions
from moodwire.ingest.items import ITEM_SCHEMA, Batch, SourceError, SourceKind
from moodwire.ingest.pacing import paced
from moodwire.ingest.sources import open_sources, read_all
from support.following import Following, eventually
from support.jetstream import Jetstream
from support.mastodon import TOKEN, MastodonServer


@dataclass
class Scripted:
    """A source whose cursors are what `script(cursor)` yields."""

    key: str
    script: object
    kind: SourceKind = SourceKind.FILE

    @property
    def name(self):
        return self.key

    def batches(self, cursor, stop):
        return (Batch(ITEM_SCHEMA.to_frame(), self.key, str(step)) for step in self.script(cursor))


def failing(error):
    def script(_cursor):
        yield "before"
        raise error

    return script


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("MOODWIRE_MASTODON_TOKEN", raising=False)
    monkeypatch.delenv("MOODWIRE_MASTODON_TOKEN_FILE", raising=False)


def test_files_are_read_in_turn_each_from_its_cursor():
    files = [Scripted(key, lambda cursor: range(int(cursor or 0), 3)) for key in "ab"]
    read = [(batch.source_key, batch.cursor) for batch in read_all(files, {"b": "2"}, Event())]
    assert read == [("a", "0"), ("a", "1"), ("a", "2"), ("a", None), ("b", "2"), ("b", None)]


def test_a_blocked_source_holds_up_neither_the_others_nor_a_stop():
    release, stop = Event(), Event()
    blocked = Scripted("blocked", lambda _: [release.wait()], SourceKind.LIVE)
    batches = read_all(
        [blocked, Scripted("b", lambda _: "b", SourceKind.LIVE), Scripted("file", lambda _: "f")], {}, stop
    )
    assert {batch.cursor for batch in islice(batches, 4)} == {"b", "f", None}
    Timer(0.1, stop.set).start()
    assert list(batches) == []
    release.set()


def test_a_reader_waits_for_a_slow_caller_and_ends_with_it():
    made, closed = count(), Event()

    def endless(_cursor):
        try:
            yield from made
        finally:
            closed.set()

    batches = read_all([Scripted("a", endless)], {}, Event())
    next(batches)
    time.sleep(0.2)
    batches.close()
    assert closed.wait(20)
    assert next(made) <= 4


def test_failures_are_logged_once_and_raised_after_the_others_end(caplog):
    sources = [
        Scripted("cut", failing(SourceError("cut is cut off"))),
        Scripted("faulty", failing(KeyError("a fault")), SourceKind.LIVE),
        Scripted("whole", lambda _: "123"),
    ]
    read = []
    with pytest.raises(SourceError, match="2 of 3 sources"):
        read.extend(read_all(sources, {}, Event()))
    assert {batch.source_key: batch.state for batch in read} == {
        "cut": "down",
        "faulty": "down",
        "whole": "ended",
    }
    assert sorted(batch.cursor for batch in read if batch.cursor) == ["1", "2", "3", "before", "before"]
    assert sorted(caplog.messages) == ["cut is cut off", "faulty failed."]


def test_a_pipe_is_catching_up_until_its_backlog_is_read():
    more = Event()

    class Pipe(Scripted):
        def batches(self, cursor, stop):
            yield Batch(ITEM_SCHEMA.to_frame().clear(5000), self.key, None)
            more.wait()
            yield Batch(ITEM_SCHEMA.to_frame().clear(3), self.key, None)

    states = (batch.state for batch in read_all([Pipe("pipe", None, SourceKind.PIPE)], {}, Event()))
    assert list(islice(states, 2)) == ["catching_up", "live"]
    more.set()
    assert list(states) == ["live", "ended"]


def test_a_lone_source_fails_with_its_own_message(caplog):
    with pytest.raises(SourceError, match="cut off"):
        list(read_all([Scripted("cut", failing(SourceError("cut off")))], {}, Event()))
    assert not caplog.messages


def test_a_file_and_a_stream_are_read_together(tmp_path):
    archive = tmp_path / "posts.jsonl"
    archive.write_text(json.dumps({"text": "from a file", "created_at": "2021-01-01T00:00:00Z"}) + "\n")
    with Jetstream(from_start=True) as server:
        server.post("from the stream")
        sources = open_sources([server.spec, str(archive), server.spec], ReadOptions())
        batches = read_all([paced(source, speed=1, retime=True) for source in sources], {}, Event())
        texts = set(islice((text for batch in batches for text in batch.items["text"]), 2))
        batches.close()
    assert len(sources) == 2
    assert texts == {"from a file", "from the stream"}


def test_no_reposts_applies_to_live_sources():
    [source] = open_sources(["demo"], ReadOptions(reposts=False))
    with Following(source) as run:
        eventually(lambda: run.items.height > 1000)
    assert set(run.items.select("repost", "dropped").rows()) == {(False, None), (True, "repost")}


def test_the_token_comes_from_a_file_and_serves_one_server(tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    monkeypatch.setenv("MOODWIRE_MASTODON_TOKEN_FILE", str(tmp_path / "token"))
    with MastodonServer() as server:
        [source] = open_sources([f"mastodon:{server.url}"], ReadOptions())
        with Following(source):
            eventually(lambda: server.readers)
    assert len(open_sources(["mastodon:a.example/tags/x", "mastodon:a.example/tags/y"], ReadOptions())) == 2
    with pytest.raises(SourceError, match="for one server"):
        open_sources(["mastodon:a.example", "mastodon:b.example"], ReadOptions())
    (tmp_path / "token").unlink()
    with pytest.raises(SourceError, match="TOKEN_FILE cannot be read"):
        open_sources(["mastodon:a.example"], ReadOptions())


@pytest.mark.parametrize(
    "spec", ["mastodon", "mastodon:a.example:x", "bluesky:a", "wss://a.example", "https://"]
)
def test_a_bad_spec_is_shown_the_right_form(spec):
    with pytest.raises(SourceError, match=r"Write it like|is written"):
        open_sources([spec], ReadOptions())


def test_an_open_pipe_is_read_at_once_beside_files_and_left_cleanly(tmp_path):
    (tmp_path / "posts.jsonl").write_text('{"text": "filed"}\n')
    program = """
import sys, threading
from moodwire.ingest.sources import ReadOptions, open_sources, read_all
stop, texts = threading.Event(), []
for batch in read_all(open_sources(["-", "posts.jsonl"], ReadOptions()), {}, stop):
    texts.extend(batch.items["text"])
    if len(texts) == 2:
        stop.set()
print(sorted(texts), {"requests", "websockets"} & set(sys.modules))
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"text": "piped"}\n')
        process.stdin.flush()
        assert process.wait(60) == 0
        assert process.stdout.read().strip() == b"['filed', 'piped'] set()"
