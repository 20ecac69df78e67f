"""Cuts time into the buckets of a chart or table, by the calendar of a time zone."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import MoodwireError
from ..pipeline.buckets import DAY_S, HOUR_S, MINUTE_S, SERIES_WIDTHS_S

WEEK_S = 7 * DAY_S
_UNITS_S = {"w": WEEK_S, "d": DAY_S, "h": HOUR_S, "m": MINUTE_S, "s": 1}

# Every zone is a whole number of quarter hours from UTC.
_ZONE_STEP_S = 15 * MINUTE_S

Edges = NDArray[np.int64]  # In order. Each bucket runs from one to the next.


def parse_width_s(text: str) -> int:
    found = re.fullmatch(r"([0-9]{0,4}) ?([wdhm])(?:eeks?|ays?|ours?|in(?:ute)?s?)?", text.strip())
    if not found or not int(found[1] or 1):
        raise MoodwireError(
            f"--every takes minutes, hours, days or weeks, as in 15m, 1h, 1d or 1w, not {text!r}"
        )
    return int(found[1] or 1) * _UNITS_S[found[2]]


def fitting_width_s(span_s: float, buckets: int, *, finest_s: int) -> int:
    """The finest usual width that gives no more than that many buckets."""
    return next((w for w in SERIES_WIDTHS_S if w >= finest_s and span_s / w <= buckets), WEEK_S)


def local_time(time_s: pl.Expr, timezone: str) -> pl.Expr:
    return (time_s * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(timezone)


@dataclass(frozen=True)
class Grid:
    """Days and weeks follow the zone's changes of clock. Weeks start on Monday."""

    every_s: int
    timezone: str

    def __str__(self) -> str:
        unit, unit_s = next((unit, unit_s) for unit, unit_s in _UNITS_S.items() if self.every_s % unit_s == 0)
        return f"{self.every_s // unit_s}{unit}"

    def bucket_start(self, time_s: pl.Expr) -> pl.Expr:
        return local_time(time_s, self.timezone).dt.truncate(str(self)).dt.epoch("s").alias("start_s")

    def edges(self, start_s: int, end_s: int) -> Edges:
        """Of the buckets that overlap [start_s, end_s)."""
        if start_s >= end_s:
            return np.zeros(0, np.int64)
        step_s = HOUR_S if self.every_s % DAY_S == 0 else int(np.gcd(self.every_s, _ZONE_STEP_S))
        times_s = pl.int_range(start_s, end_s + self.every_s + HOUR_S + step_s, step_s, dtype=pl.Int64)
        starts_s = pl.select(self.bucket_start(times_s).unique().sort()).to_series().to_numpy()
        return starts_s[: np.searchsorted(starts_s, end_s) + 1]


def in_buckets(cells: pl.DataFrame, edges: Edges) -> pl.DataFrame:
    """The cells between the edges, with `start_s` moved back to that of their bucket."""
    if not len(edges):
        return cells.clear()
    cells = cells.filter(pl.col("start_s").is_between(edges[0], edges[-1], "left"))
    return cells.with_columns(start_s=edges[edges.searchsorted(cells["start_s"].to_numpy(), "right") - 1])
