"""The stretch of time that an archive covers."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from ..pipeline.buckets import DAY_S, MINUTE_S
from .grid import Grid, fitting_width_s

# A missing date is often written as a calendar's zero: 1899 and 1904 in spreadsheets, 1970 in Unix, and
# 1 January 1980 in DOS.
_PLACEHOLDERS_END_S = int(datetime(1980, 1, 3, tzinfo=UTC).timestamp())
# A post with no other within this time probably has a mistyped year, if it is also _FAR times further from
# the rest than they are from one another.
_ALONE_S, _FAR = 300 * DAY_S, 10


@dataclass(frozen=True)
class ArchiveTimeline:
    """`strays` counts the posts outside it. `finest_s` is a day if the archive has dates but no times."""

    start_s: int
    end_s: int
    timezone: str
    finest_s: int = MINUTE_S
    strays: int = 0

    @classmethod
    def of(cls, minutes: pl.DataFrame, timezone: str) -> "ArchiveTimeline":
        """From each minute's `start_s` and `posts`, whatever they match. Implausible dates set no scale."""
        dated = minutes.drop_nulls("start_s").sort("start_s")
        if dated.is_empty():
            return cls(0, 0, timezone)
        plausible = dated.filter(pl.col("start_s") >= _PLACEHOLDERS_END_S)
        kept = _without_lone_posts(plausible if len(plausible) else dated)
        starts_s, strays = kept["start_s"], int(dated["posts"].sum()) - int(kept["posts"].sum())
        days = Grid(DAY_S, timezone)
        if len(kept) > 1 and kept.select((days.bucket_start(pl.col("start_s")) == starts_s).all()).item():
            return cls(
                starts_s[0], int(days.edges(starts_s[-1], starts_s[-1] + 1)[-1]), timezone, DAY_S, strays
            )
        return cls(starts_s[0], starts_s[-1] + MINUTE_S, timezone, MINUTE_S, strays)

    def grid(self, buckets: int) -> Grid:
        """The finest usual one that has no more than that many buckets."""
        return Grid(
            fitting_width_s(self.end_s - self.start_s, buckets, finest_s=self.finest_s), self.timezone
        )


def _without_lone_posts(minutes: pl.DataFrame) -> pl.DataFrame:
    starts_s = minutes["start_s"].to_numpy()
    is_apart = np.concatenate([[True], np.diff(starts_s) > _ALONE_S, [True]])
    others_s = starts_s[~(is_apart[:-1] & is_apart[1:] & (minutes["posts"].to_numpy() == 1))]
    if len(others_s) <= len(starts_s) / 2:  # So sparse an archive has no one place that they stray from.
        return minutes
    reach_s = _FAR * int(others_s[-1] - others_s[0])
    return minutes.filter(pl.col("start_s").is_between(others_s[0] - reach_s, others_s[-1] + reach_s))
