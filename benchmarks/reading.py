"""How fast each way of reading is, and how much memory the largest inputs take.

python benchmarks/reading.py speed POSTS_FILE    # any archive; its posts are saved in each format
python benchmarks/reading.py memory POSTS_FILE   # writes 2.5 GB under --scratch, and removes it
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from threading import Event
from xml.sax.saxutils import escape

import click
import polars as pl

from moodwire.ingest import wire
from moodwire.ingest.files import ReadOptions, open_archives

RUNS = 3
DUMP_BYTES = 2_000_000_000
DOCUMENT_BYTES = 500_000_000
NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"  # At these, a strict parser would stop.


def frames(path: Path) -> Iterator[pl.DataFrame]:
    for archive in open_archives([str(path)], ReadOptions()):
        for batch in archive.batches(None, Event()):
            yield batch.items


def count_posts(path: Path) -> int:
    return sum(frame["dropped"].null_count() for frame in frames(path))


def load_posts(path: Path) -> pl.DataFrame:
    posts = pl.concat(frames(path)).filter(pl.col("dropped").is_null())
    return posts.with_columns(pl.col("created_at_ms").fill_null(1_700_000_000_000))


def reddit_comment(number: int, text: str) -> dict[str, object]:
    """With as many other keys as a real one has."""
    others = {f"other_field_{key}": None for key in range(60)}
    return {**others, "id": f"{number:x}", "author": "a", "created_utc": 1_700_000_000 + number, "body": text}


def telegram_message(number: int, text: str) -> dict[str, object]:
    message = {"id": number, "type": "message", "date_unixtime": str(1_700_000_000 + number), "from": "a"}
    return {**message, "text": text, "text_entities": [{"type": "plain", "text": text}]}


def write_dump(path: Path, texts: Iterator[str], most_bytes: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            file.write(json.dumps(reddit_comment(number, text)) + "\n")
            if number % 1000 == 0 and file.tell() > most_bytes:
                break


def write_document(path: Path, texts: Iterator[str], most_bytes: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{\n"type": "public_channel", "id": 1, "messages": [\n')
        for number, text in enumerate(texts):
            file.write("," * bool(number) + json.dumps(telegram_message(number, text), indent=1))
            if number % 1000 == 0 and file.tell() > most_bytes:
                break
        file.write("]}")


def write_formats(posts: pl.DataFrame, folder: Path) -> None:
    created_at = pl.col("created_at_ms").cast(pl.Datetime("ms"))
    table = posts.select("text", id=pl.int_range(pl.len()), created_at=created_at)
    written = table.with_columns(pl.col("created_at").dt.to_string("%F %T"))
    (folder / "wire.jsonl").write_text("\n".join(wire.encode(posts)), encoding="utf-8")
    written.with_columns(likes=1).rename({"created_at": "Date"}).write_ndjson(folder / "other keys.jsonl")
    written.write_json(folder / "array.json")
    written.write_csv(folder / "table.csv")
    table.write_parquet(folder / "table.parquet")
    table.write_excel(folder / "table.xlsx")
    table.select(
        pl.lit(0),
        "id",
        pl.col("created_at").dt.to_string("%a %b %d %T PDT %Y"),
        q=pl.lit("q"),
        u=pl.lit("u"),
        t="text",
    ).write_csv(folder / "sentiment140.csv", include_header=False, quote_style="always")
    (folder / "lines.txt").write_text("\n".join(posts["text"].str.replace_all(r"\s", " ")), encoding="utf-8")
    write_dump(folder / "reddit.jsonl", iter(posts["text"]), DUMP_BYTES)
    write_document(folder / "telegram.json", iter(posts["text"]), DOCUMENT_BYTES)
    in_xml = table.with_columns(pl.col("text").str.replace_all(NOT_XML, " "))
    entries = (
        f"<item><guid>urn:{number}</guid><pubDate>{at:%a, %d %b %Y %T} GMT</pubDate>"
        f"<description>{escape(escape(text))}</description></item>"
        for text, number, at in in_xml.iter_rows()
    )
    (folder / "feed.xml").write_text(f"<rss><channel>{''.join(entries)}</channel></rss>", encoding="utf-8")


def decode_all(values: list[bytes], batch_records: int) -> int:
    starts = range(0, len(values), batch_records)
    return sum(wire.decode(values[at : at + batch_records])["dropped"].null_count() for at in starts)


def report(name: str, read: Callable[[], int]) -> None:
    rates = []
    for _ in range(RUNS):
        started_s = time.process_time()
        posts = read()
        rates.append(posts / (time.process_time() - started_s))
    print(f"{name:34}{posts:>10,} posts{sorted(rates)[RUNS // 2]:>12,.0f} a CPU-second")


@click.group()
def main() -> None:
    pass


posts_argument = click.argument("posts_file", type=click.Path(exists=True, path_type=Path))


@main.command()
@posts_argument
def speed(posts_file: Path) -> None:
    posts = load_posts(posts_file)
    lines: list[bytes] = wire.encode(posts).cast(pl.Binary).to_list()
    packed = [b"\n".join(lines[at : at + 500]) for at in range(0, len(lines), 500)]
    spoiled = [value + b'\n{"text":\n{"text": "a", "created_at": "soon"}' for value in packed]
    report("encode", lambda: len(wire.encode(posts)))
    report("decode, one post a record", partial(decode_all, lines, 5_000))
    report("decode, 500 a record", partial(decode_all, packed, 10))
    report("the same, two bad lines in each", partial(decode_all, spoiled, 10))
    with tempfile.TemporaryDirectory() as folder:
        write_formats(posts, Path(folder))
        for path in sorted(Path(folder).iterdir()):
            report(path.name, partial(count_posts, path))


@main.command()
@posts_argument
@click.option("--scratch", type=click.Path(exists=True))
def memory(posts_file: Path, scratch: str | None) -> None:
    texts = load_posts(posts_file)["text"].to_list()
    for write, most_bytes in ((write_dump, DUMP_BYTES), (write_document, DOCUMENT_BYTES)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            path = Path(folder, write.__name__.removeprefix("write_"))
            write(path, cycle(texts), most_bytes)
            subprocess.run([sys.executable, __file__, "peak", str(path)], check=True)


@main.command(hidden=True)
@posts_argument
def peak(posts_file: Path) -> None:
    """In a process of its own, so that the peak is the reader's alone."""
    posts = count_posts(posts_file)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    size_mb, peak_mb = posts_file.stat().st_size / 1e6, int(status["VmHWM"].split()[0]) * 1024 / 1e6
    print(f"{posts_file.name}: {size_mb:,.0f} MB, {posts:,} posts, peak {peak_mb:,.0f} MB")


if __name__ == "__main__":
    main()
