import bz2
import gzip
import io
import json
import lzma
import os
import sys
import tarfile
import zipfile
from threading import Event

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodwire.ingest.files import ReadOptions, open_archives, streams
from moodwire.ingest.items import SOURCE_NAME, SourceError
from support.reading import read_items, read_until_error, texts, unplaced

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def json_lines(count, start=0):
    return "".join(f'{{"text": "пост {n * 7919}"}}\n' for n in range(start, start + count)).encode()


def long_window_zstd(content):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, inner in files.items():
            archive.writestr(name, inner)
    return content.getvalue()


def tarred(inner):
    content, entry = io.BytesIO(), tarfile.TarInfo("posts")
    entry.size = len(inner)
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(inner))
    return content.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": lambda content: bz2.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": long_window_zstd,
    "tar.gz": tarred,
    "joined gz": lambda content: gzip.compress(content[:11]) + gzip.compress(content[11:]),
    "zip": lambda content: zipped({"a/posts": content, "__MACOSX/a/._posts": b"\0\5", "README.txt": "hello"}),
}


def archive_of(path, **options):
    (archive,) = open_archives([str(path)], ReadOptions(**options))
    return archive


def identities(*paths):
    return read_items(*paths).select("source", "id").rows()


@pytest.mark.parametrize("kind", PACKERS)
def test_a_packed_file_reads_as_the_plain_one_even_with_letters_split_across_reads(
    kind, tmp_path, monkeypatch
):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 333)
    (tmp_path / "plain").write_bytes(json_lines(300))
    (tmp_path / "packed").write_bytes(PACKERS[kind](json_lines(300)))
    assert len(read_items(tmp_path / "plain")) == 300
    assert unplaced(read_items(tmp_path / "packed")).equals(unplaced(read_items(tmp_path / "plain")))


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz", "zst", "tar.gz"])
def test_a_cut_off_file_keeps_what_was_read_and_says_so(kind, tmp_path):
    packed = PACKERS[kind](json_lines(15_000))
    (tmp_path / "cut").write_bytes(packed[: len(packed) * 3 // 4])
    items, error = read_until_error(tmp_path / "cut")
    assert error.startswith(str(tmp_path / "cut"))
    assert "cut off" in error
    assert len(items) > 5_000
    assert items["text"].to_list() == [f"пост {n * 7919}" for n in range(len(items))]


def test_one_bad_file_in_a_zip_does_not_hide_the_others(tmp_path):
    (tmp_path / "z").write_bytes(zipped({"a.csv": "x,y\n1,2\n", "b.txt": "hello"}))
    items, error = read_until_error(tmp_path / "z")
    assert texts(items) == ["hello"]
    assert "z/a.csv: no text" in error


def x_script(kind, entries):
    return f"window.YTD.{kind}.part0 = {json.dumps(entries)}"


LONG = "A long post that the archive has cut, and the rest of it"
X_EXPORT = {
    "data/tweets.js": x_script(
        "tweets",
        [
            {
                "tweet": {
                    "id_str": "1",
                    "full_text": LONG[:30] + "…",
                    "created_at": "Thu Mar 14 18:30:00 +0000 2024",
                }
            }
        ],
    ),
    "data/note-tweet.js": x_script(
        "note_tweet", [{"noteTweet": {"createdAt": "2024-03-14T18:30:01.000Z", "core": {"text": LONG}}}]
    ),
    "data/direct-messages.js": x_script("direct_messages", [{"text": "private"}]),
    "data/manifest.js": "window.__THAR_CONFIG = {}",
    "assets/licences.txt": "not a post",
}


def test_of_an_x_export_only_the_tweets_are_read_and_long_ones_are_whole(tmp_path):
    (tmp_path / "x.zip").write_bytes(zipped(X_EXPORT))
    zipfile.ZipFile(tmp_path / "x.zip").extractall(tmp_path / "x")
    for path in ("x.zip", "x", "x/data", "x/data/tweets.js"):
        assert texts(read_items(tmp_path / path)) == [LONG]
    assert "not posts" in read_until_error(tmp_path / "x/data/direct-messages.js")[1]


def test_a_folder_gives_its_files_of_posts_in_order(tmp_path):
    files = {
        "b.txt": "two",
        "a/c.txt": "one",
        ".hidden": "no",
        "p.jpg": "no",
        "t/result.json": "[]",
        "t/files/n.txt": "no",
    }
    zipfile.ZipFile(io.BytesIO(zipped(files))).extractall(tmp_path)
    assert texts(read_items(tmp_path)) == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (zipped({"a": "hello"})[:-30], "cut off"),
        (b"PAR1\x15" + bytes(50), "Parquet"),
        (bytes(500), "not text"),
        (b"<!DOCTYPE html><html>", "web page"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a"))))), "nested"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_one_line_that_names_the_file(content, cause, tmp_path):
    if content:
        (tmp_path / "f").write_bytes(content)
    _, error = read_until_error(tmp_path / "f")
    assert error.startswith(f"{tmp_path / 'f'}: ")
    assert cause in error
    assert "\n" not in error


def test_wrong_options_are_refused():
    with pytest.raises(SourceError, match="--timezone"):
        ReadOptions(timezone="Mars/Olympus")
    with pytest.raises(SourceError, match="--encoding"):
        ReadOptions(encoding="base64")


def test_every_cursor_resumes_exactly_and_progress_reaches_the_end(tmp_path):
    (tmp_path / "f").write_bytes(gzip.compress(json_lines(20_000)))
    archive = archive_of(tmp_path / "f")
    batches = list(archive.batches(None, Event()))
    assert len(batches) > 2
    assert archive.position_bytes == archive.size_bytes
    for done, batch in enumerate(batches, 1):
        rest = archive_of(tmp_path / "f").batches(batch.cursor, Event())
        assert [i for each in rest for i in each.items["id"]] == [
            i for each in batches[done:] for i in each.items["id"]
        ]


@pytest.mark.parametrize("cut_bytes", [0, 9])
def test_a_log_that_has_grown_resumes_after_its_last_whole_line(cut_bytes, tmp_path):
    log, whole = tmp_path / "log", json_lines(5_002)
    log.write_bytes(whole[: len(json_lines(5_000)) + cut_bytes])
    *_, last = archive_of(log).batches(None, Event())
    log.write_bytes(whole)
    (batch,) = archive_of(log).batches(last.cursor, Event())
    assert batch.source_key == last.source_key
    assert batch.items.equals(read_items(log).tail(2))


def test_a_cursor_does_not_hold_for_changed_content_or_options(tmp_path):
    (tmp_path / "f").write_bytes(json_lines(5_000))
    *_, last = archive_of(tmp_path / "f").batches(None, Event())
    assert (
        sum(
            len(each.items)
            for each in archive_of(tmp_path / "f", reposts=False).batches(last.cursor, Event())
        )
        == 5_000
    )
    (tmp_path / "f").write_bytes(json_lines(5_000)[:-4] + b'x"}\n')
    assert sum(len(each.items) for each in archive_of(tmp_path / "f").batches(last.cursor, Event())) == 5_000


def test_made_ids_survive_growth_and_tell_files_and_equal_rows_apart(tmp_path):
    for name, content in {"a": "ok\nok\nbad\n", "grown": "ok\nok\nbad\nnew\n", "b": "ok\nok\nfine\n"}.items():
        (tmp_path / name).write_text(content)
    assert len(set(identities(tmp_path / "a", tmp_path / "b"))) == 6
    assert identities(tmp_path / "grown")[:3] == identities(tmp_path / "a")


def test_a_tables_ids_are_unchanged_and_match_only_the_same_post(tmp_path):
    (tmp_path / "a").write_text("id,source,text\n1,web,one\n2,web,both\n1700000000000000001,web,x\n")
    (tmp_path / "b").write_text("id,source,text\n1,web,other\n2,web,both\n1700000000000000002,web,x\n")
    found = identities(tmp_path / "a", tmp_path / "b")
    assert [post_id for _, post_id in found] == [
        "1",
        "2",
        "1700000000000000001",
        "1",
        "2",
        "1700000000000000002",
    ]
    assert (len(set(found)), found[1]) == (5, found[4])


def test_the_source_name_hides_what_a_bare_id_adds(tmp_path):
    (tmp_path / "a").write_text("id,source,text\n1,web,one\n2,,two\n")
    assert read_items(tmp_path / "a").select(SOURCE_NAME).to_series().to_list() == ["web", "file"]


def test_a_tweet_is_one_post_in_a_table_and_in_json(tmp_path):
    (tmp_path / "a").write_text("id,date,text\n1700000000000000001,2023-09-08 04:15:00,hi\n")
    (tmp_path / "b").write_text('{"id_str": "1700000000000000001", "text": "hi"}\n')
    assert set(identities(tmp_path / "a", tmp_path / "b")) == {("twitter", "1700000000000000001")}


@pytest.fixture
def pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer
        writer.close()


@pytest.mark.parametrize("layout", ["{}\n", '{{"text": "{}"}}\n', '{{\n  "text": "{}"\n}}\n'])
def test_a_slow_pipe_yields_what_has_arrived_and_hears_stop(layout, pipe):
    archive, stop = archive_of("-"), Event()
    batches = archive.batches(None, stop)
    for text in ("one", "two"):
        pipe.write(layout.format(text).encode())
        batch = next(batches)
        assert (texts(batch.items), batch.cursor, archive.size_bytes) == ([text], None, None)
    pipe.write(b'{"text": "half')
    stop.set()
    assert list(batches) == []


def test_two_pipes_share_no_ids_and_may_hold_a_zip(monkeypatch):
    found = []
    for _ in range(2):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(zipped({"a": json_lines(5)}))))
        found += identities("-")
    assert len(set(found)) == 10


def parquet():
    content = io.BytesIO()
    pl.DataFrame({"text": ["a", "b"]}).write_parquet(content)
    return content.getvalue()


SAMPLES = [
    json_lines(4),
    b'id;date;text\n1;14/03/2024 10:00;"a\nb"\n2;15/03/2024;c\n',
    b'[\n{"id": 1, "type": "a", "messages": [{"id": 1, "type": "message", "text": "a"}]}\n]',
    b'<?xml version="1.0" encoding="utf-8"?><rss><channel><item><title>a</title></item></channel></rss>',
    zipped({"a": json_lines(4)}),
    tarred(json_lines(4)),
    parquet(),
]


@settings(
    derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck), database=None
)
@given(
    sample=st.sampled_from(SAMPLES),
    share=st.floats(0, 1),
    lost=st.integers(0, 9),
    noise=st.binary(max_size=4),
)
def test_a_damaged_file_gives_sound_items_or_one_line_of_error(sample, share, lost, noise, tmp_path):
    at = int(len(sample) * share)
    (tmp_path / "f").write_bytes(sample[:at] + noise + sample[at + lost :])
    items, error = read_until_error(tmp_path / "f")
    assert "\n" not in (error or "")
    assert items.filter(pl.col("dropped").is_null()).select("id", "text", "repost").null_count().row(0) == (
        0,
        0,
        0,
    )
