"""Time buckets: their widths, how long each is kept, and which ones make up a span."""

import logging
from dataclasses import dataclass
from functools import cache

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400
FINEST_S = 5

# Width to retention, finest first. Each width divides the next.
RETENTION_S = {FINEST_S: 15 * MINUTE_S, MINUTE_S: 25 * HOUR_S, HOUR_S: 90 * DAY_S}
MAX_AGE_S = max(RETENTION_S.values())

# The widths that a chart may be drawn at.
SERIES_WIDTHS_S = (
    5,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    *(hours * HOUR_S for hours in (1, 3, 6, 12, 24, 168)),
)

# A rolling window's length, and the width of the buckets that its start is rounded up to.
WINDOWS = {
    "1m": (MINUTE_S, FINEST_S),
    "5m": (5 * MINUTE_S, FINEST_S),
    "1h": (HOUR_S, MINUTE_S),
    "24h": (DAY_S, MINUTE_S),
}


@dataclass(frozen=True)
class Sampling:
    posts: int
    retention_s: int


# Width to the example posts that each topic keeps in a bucket of that width.
SAMPLING = {MINUTE_S: Sampling(10, 3 * HOUR_S), HOUR_S: Sampling(30, 8 * DAY_S)}


@cache  # Once is enough.
def warn_of_old_posts() -> None:
    logging.getLogger(__name__).warning(
        "posts over %d days old are dropped as too_old: use `moodwire replay` for an archive, "
        "or --retime --from-start to play it as if live",
        MAX_AGE_S // DAY_S,
    )


def floor_s(time_s: float, width_s: int) -> int:
    return int(time_s // width_s) * width_s


def ceil_s(time_s: float, width_s: int) -> int:
    return -floor_s(-time_s, width_s)


def starts_s(start_s: float, end_s: float, width_s: int) -> range:
    """The buckets that overlap [start_s, end_s)."""
    return range(floor_s(start_s, width_s), ceil_s(end_s, width_s), width_s)


def window_buckets(window: str, *, now_s: float) -> list[tuple[int, int]]:
    """The fewest (width, start) buckets that cover a rolling window, up to the one being filled."""
    length_s, step_s = WINDOWS[window]
    start_s, end_s = floor_s(now_s - length_s, step_s) + step_s, floor_s(now_s, step_s) + step_s
    buckets: list[tuple[int, int]] = []
    while start_s < end_s:
        width_s = max(width for width in RETENTION_S if start_s % width == 0 and start_s + width <= end_s)
        buckets.append((width_s, start_s))
        start_s += width_s
    return buckets
