"""The store at one moment: how fresh it is, and its rolling windows."""

from dataclasses import dataclass

import polars as pl

from ..counts.layout import StoredTopic
from ..counts.reader import BucketCache, State
from ..pipeline.buckets import WINDOWS, window_buckets
from .sentiment import moods
from .series import topic_rows, with_names
from .shapes import Loss, ModelUse, Status, moment

STALE_AFTER_S = 15
# A longer window stays useful for longer: until this share of it may be missing.
STALE_SHARE = 0.05


@dataclass(frozen=True)
class Snapshot:
    state: State
    buckets: BucketCache
    now_s: float

    @property
    def behind_s(self) -> float:
        return self.now_s - (self.state.counted_until_ms or 0) / 1000

    def counted_since_s(self, topic: StoredTopic | None = None) -> int | None:
        """From when on nothing is missing, in the store or in one topic."""
        times_ms = [
            self.state.first_post_ms,
            topic and topic.since_ms,
            *(gap.until_ms for gap in self.state.gaps),
        ]
        latest_ms = max(time_ms or 0 for time_ms in times_ms)
        return latest_ms // 1000 or None

    def status(self) -> Status:
        state = self.state
        return Status(
            now=moment(self.now_s),
            stale=self.behind_s > STALE_AFTER_S,
            complete_since=moment(self.counted_since_s()),
            counted_until=moment(state.counted_until_ms and state.counted_until_ms / 1000),
            last_post=moment(state.last_counted_ms and state.last_counted_ms / 1000),
            models=[ModelUse(change.model, moment(change.since_ms / 1000)) for change in state.models],
            losses=[
                Loss(gap.key, gap.reason, gap.records, moment(gap.until_ms / 1000)) for gap in state.gaps
            ],
        )

    def windows(self, languages: pl.DataFrame | None = None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Moods by `window` and `topic`, and by those and `lang`. Stale windows are left out.

        The second has the pairs of topic and language in `languages`, or else those with posts.
        """
        by_topic, by_language = list[pl.DataFrame](), list[pl.DataFrame]()
        for window, (length_s, _) in WINDOWS.items():
            cells = self.buckets.cells(window_buckets(window, now_s=self.now_s))
            pairs = (cells if languages is None else languages).select("topic", "lang").unique()
            is_fresh = self.behind_s <= max(STALE_AFTER_S, length_s * STALE_SHARE)
            for found, rows in ((by_topic, topic_rows(cells)), (by_language, pairs)):
                found.append(moods(cells, rows).filter(is_fresh).with_columns(window=pl.lit(window)))
        return self.named(pl.concat(by_topic)), self.named(pl.concat(by_language))

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        return with_names(rows, self.state.topics)
