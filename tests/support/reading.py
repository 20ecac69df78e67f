"""Reading files in tests."""

from threading import Event

import polars as pl

from moodwire.ingest.files import ReadOptions, open_archives
from moodwire.ingest.items import ITEM_SCHEMA, SourceError


def read_until_error(*paths, **options):
    """The items of the files, and the text of the error that ended them, if any."""
    frames, error = [pl.DataFrame(schema=ITEM_SCHEMA)], None
    try:
        for archive in open_archives([str(path) for path in paths], ReadOptions(**options)):
            for batch in archive.batches(None, Event()):
                frames.append(batch.items)
    except SourceError as raised:
        error = str(raised)
    return pl.concat(frames), error


def read_items(*paths, **options):
    items, error = read_until_error(*paths, **options)
    assert error is None, error
    return items


def unplaced(items):
    """The items, without where they were read."""
    return items.drop("file", "file_row")


def posts(items):
    return items.filter(pl.col("dropped").is_null())


def texts(items):
    return posts(items)["text"].to_list()


def utc_times(items):
    return posts(items)["created_at_ms"].cast(pl.Datetime("ms")).dt.to_string("%F %T").to_list()
