"""The stretch of time that an archive covers, cut into buckets of local time."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ....errors import MoodwireError
from ...pipeline.buckets import DAY_S, HOUR_S, MINUTE_S, SERIES_WIDTHS_S
from ...pipeline.tally import regroup

USUAL_BUCKETS = 400
WEEK_S = 7 * DAY_S
_UNITS_S = {"w": WEEK_S, "d": DAY_S, "h": HOUR_S, "m": MINUTE_S}


def parse_width_s(text: str) -> int:
    found = re.fullmatch(r"([0-9]{0,4}) ?([wdhm])(?:eeks?|ays?|ours?|in(?:ute)?s?)?", text.strip())
    if not found or not int(found[1] or 1):
        raise MoodwireError(
            f"--every takes minutes, hours, days or weeks, as in 15m, 1h, 1d or 1w, not {text!r}"
        )
    return int(found[1] or 1) * _UNITS_S[found[2]]


@dataclass(frozen=True)
class Timeline:
    start_s: int
    end_s: int
    timezone: str

    @classmethod
    def of(cls, minutes: pl.DataFrame, timezone: str) -> "Timeline":
        """Spans the cells, except a few that lie far from all the rest: one post dated 1970 sets no scale."""
        posts = minutes.drop_nulls("start_s").group_by("start_s").agg(pl.col("posts").sum()).sort("start_s")
        if posts.is_empty():
            return cls(0, 0, timezone)
        starts_s, so_far = posts["start_s"].to_numpy(), posts["posts"].cum_sum().to_numpy()
        strays = max(so_far[-1] // 200, 1 if so_far[-1] > 4 else 0)
        first_s, last_s = starts_s[np.searchsorted(so_far, [strays + 1, so_far[-1] - strays])]
        reach_s = max(3 * (last_s - first_s), DAY_S)
        kept_s = starts_s[(starts_s >= first_s - reach_s) & (starts_s <= last_s + reach_s)]
        return cls(int(kept_s[0]), int(kept_s[-1]) + MINUTE_S, timezone)

    def width_s(self, buckets: int = USUAL_BUCKETS) -> int:
        """The finest usual width that gives no more than that many buckets."""
        span_s = self.end_s - self.start_s
        return next((w for w in SERIES_WIDTHS_S if w >= MINUTE_S and span_s / w <= buckets), WEEK_S)

    def local(self, time_s: pl.Expr) -> pl.Expr:
        return (time_s * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(self.timezone)

    def bucket_start(self, time_s: pl.Expr, width_s: int) -> pl.Expr:
        """Days and weeks follow the zone's own calendar, with its changes of clock."""
        unit, unit_s = next((unit, unit_s) for unit, unit_s in _UNITS_S.items() if width_s % unit_s == 0)
        return self.local(time_s).dt.truncate(f"{width_s // unit_s}{unit}").dt.epoch("s").alias("start_s")

    def starts_s(self, width_s: int) -> pl.Series:
        step_s = int(
            np.gcd(width_s, 15 * MINUTE_S)
        )  # Every zone is a whole number of quarter hours from UTC.
        times_s = pl.int_range(self.start_s // step_s * step_s, self.end_s, step_s)
        return pl.select(self.bucket_start(times_s, width_s).unique().sort()).to_series()

    def cells(self, minutes: pl.DataFrame, width_s: int) -> pl.DataFrame:
        return regroup(minutes, self.bucket_start(pl.col("start_s"), width_s))
