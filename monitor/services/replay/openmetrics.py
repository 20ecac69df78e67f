"""A replay as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ...pipeline.buckets import MINUTE_S, WINDOWS, ceil_s
from ...read.archive import ArchiveStore
from ...read.exposition import shift_metrics, window_metrics
from ...read.sentiment import COUNTS, moods, with_sentiment
from ...read.series import in_order_of_names, topic_rows
from ...shifts import Shift

# Prometheus looks back five minutes for a sample, so they can be no further apart.
STEP_S = 5 * MINUTE_S
# Live series have another job, and the alerts look only at that.
JOB = pl.lit("moodwire-replay").alias("job")
# Prometheus 2 still sees a sample that is exactly five minutes old, and would show it for an empty window.
JUST_BEFORE = pl.format("{}.999", pl.col("time_s") - 1).alias("time_s")


def openmetrics_text(store: ArchiveStore, shifts: Mapping[str, Sequence[Shift]]) -> Iterator[str]:
    timeline, topics, (minutes, _) = store.timeline, store.snapshot().topics, store.snapshot().all_minutes()
    times_s = range(ceil_s(timeline.start_s + 1, STEP_S), ceil_s(timeline.end_s, STEP_S) + 1, STEP_S)
    steps = pl.DataFrame({"time_s": times_s}, schema={"time_s": pl.Int64})
    by_topic = _windows(minutes, topic_rows(minutes), steps)
    by_language = _windows(minutes, minutes.select("topic", "lang").unique(), steps).filter(
        pl.col("posts") > 0
    )
    sizes = pl.concat(
        steps.with_columns(
            JOB, _open_size(shifts.get(topic.key, []), kind), topic=pl.lit(topic.name), kind=pl.lit(kind)
        )
        for topic in topics
        for kind in ("fall", "rise", "surge")
    )
    yield from window_metrics(
        *(in_order_of_names(rows, topics).with_columns(JUST_BEFORE) for rows in (by_topic, by_language))
    )
    yield from shift_metrics(sizes.with_columns(JUST_BEFORE))
    yield "# EOF\n"


def _windows(minutes: pl.DataFrame, series: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """The rolling windows that a live scrape would have seen at each step."""
    cells = minutes.with_columns(time_s=(pl.col("start_s") // STEP_S + 1) * STEP_S)
    grid = series.join(steps, how="cross", maintain_order="left_right")
    windows: list[pl.DataFrame] = []
    for window, (length_s, _) in WINDOWS.items():
        counts = moods(cells.filter(pl.col("start_s") >= pl.col("time_s") - length_s), grid)
        rolled = pl.col(COUNTS).rolling_sum(max(length_s // STEP_S, 1), min_samples=1).over(series.columns)
        windows.append(with_sentiment(counts.with_columns(rolled, JOB, window=pl.lit(window))))
    return pl.concat(windows)


def _open_size(shifts: Sequence[Shift], kind: str) -> pl.Expr:
    time_s = pl.col("time_s")
    sizes = [
        pl.when(time_s >= shift.detected_s, time_s < (shift.end_s or 2**62) + STEP_S).then(shift.size)
        for shift in shifts
        if shift.kind == kind
    ]
    return pl.coalesce(*sizes, pl.lit(None, pl.Float64)).alias("size")
