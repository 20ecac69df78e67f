"""Writes three days of the demo's invented posts as a CSV, to try the commands that read archives on."""

import sys
from datetime import UTC, datetime
from threading import Event

import polars as pl

from .stream import DAY_MS, HOUR_MS, Demo

FIRST_MS = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp()) * 1000
OUTAGE_MS, END_MS = FIRST_MS + 2 * DAY_MS + 9 * HOUR_MS, FIRST_MS + 3 * DAY_MS
ONE_POST_IN = 10
REGIONS = ["north", "south", "west"]

hours: list[pl.DataFrame] = []
for batch in Demo(clock=lambda: END_MS / 1000).batches(f"{OUTAGE_MS} {FIRST_MS}", Event()):
    hours.append(batch.items.filter(~pl.col("repost")).gather_every(ONE_POST_IN))
    if batch.cursor == f"{OUTAGE_MS} {END_MS}":
        break
pl.concat(hours).select(
    date=pl.col("created_at_ms").cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S"),
    text="text",
    region=pl.lit(pl.Series(REGIONS)).gather(pl.int_range(pl.len()) % len(REGIONS)),
).write_csv(sys.stdout.buffer)
