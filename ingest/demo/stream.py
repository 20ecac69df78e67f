"""When the demo's posts fall: a function of the time, the seed and the moment of the first start."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from threading import Event

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..items import DEMO_SOURCE, ITEM_SCHEMA, Batch, SourceKind, SourceState, no_items
from .phrasebook import Phrasebook, Texts, load_phrasebook

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
HISTORY_MS = 2 * DAY_MS
LONGEST_FILL_MS = 7 * DAY_MS  # After months away, filling it all would keep the page in the past for long.
TICK_S = 0.1

POSTS_PER_S = 2.0
DAILY_SWING = 0.3
BUSIEST_HOUR_UTC = 15
REPOST_SHARE = 0.08

OUTAGE_LEAD_MS = 12 * MINUTE_MS
# Minutes into the outage, and its posts then as a multiple of all everyday posts.
OUTAGE_MINUTES = (0, 3, 25, 35, 45)
OUTAGE_LOUDNESS = (0, 1.6, 1.6, 0.4, 0)


@dataclass(frozen=True)
class Demo:
    """Two days of history, then live for ever. The cursor is the first start and the time reached, in ms."""

    seed: int = 0
    clock: Callable[[], float] = time.time

    name = "demo"
    kind = SourceKind.LIVE

    @property
    def key(self) -> str:
        return f"live:demo:{self.seed}"

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        now_ms = int(self.clock() * 1000)
        start_ms, reached_ms = map(int, cursor.split()) if cursor else (now_ms, now_ms - HISTORY_MS)
        if reached_ms < now_ms - LONGEST_FILL_MS:
            yield Batch(no_items(), self.key, None, missed_ms=(reached_ms, now_ms - LONGEST_FILL_MS))
            reached_ms = now_ms - LONGEST_FILL_MS
        phrasebook = load_phrasebook()

        @lru_cache(maxsize=1)
        def posts_in(hour: int) -> pl.DataFrame:
            return _hour_of_posts(hour, start_ms - OUTAGE_LEAD_MS, self.seed, phrasebook)

        while not stop.is_set():
            hour, now_ms = reached_ms // HOUR_MS, int(self.clock() * 1000)
            until_ms = max(reached_ms, min(now_ms, (hour + 1) * HOUR_MS))
            items = posts_in(hour).filter(pl.col("created_at_ms").is_between(reached_ms, until_ms, "left"))
            reached_ms = until_ms
            if items.height:
                state = SourceState.LIVE if reached_ms >= now_ms else SourceState.CATCHING_UP
                yield Batch(items, self.key, f"{start_ms} {reached_ms}", state, reached_ms)
            if reached_ms >= now_ms:
                stop.wait(TICK_S)


def _hour_of_posts(hour: int, outage_ms: int, seed: int, phrasebook: Phrasebook) -> pl.DataFrame:
    """Everyday posts do not depend on the outage, so a run that lost its cursor repeats their ids."""
    seconds_ms = np.arange(hour * HOUR_MS, (hour + 1) * HOUR_MS, 1000)
    day_angle = 2 * np.pi * (seconds_ms - BUSIEST_HOUR_UTC * HOUR_MS) / DAY_MS
    rates = POSTS_PER_S * (1 + DAILY_SWING * np.cos(day_angle))
    posts = _posts(seconds_ms, rates, phrasebook.everyday, f"{seed}-{hour}", [seed, hour])
    loudness = np.interp((seconds_ms - outage_ms) / MINUTE_MS, OUTAGE_MINUTES, OUTAGE_LOUDNESS)
    if not loudness.any():
        return posts
    label = f"{seed}-{hour}-{outage_ms}"
    complaints = _posts(seconds_ms, rates * loudness, phrasebook.outage, label, [seed, hour, outage_ms])
    return pl.concat([posts, complaints]).sort("created_at_ms", maintain_order=True)


def _posts(
    seconds_ms: NDArray[np.int64], rates: NDArray[np.float64], texts: Texts, label: str, seeds: list[int]
) -> pl.DataFrame:
    rng = np.random.default_rng(seeds)
    times_ms = np.repeat(seconds_ms, rng.poisson(rates))
    count = len(times_ms)
    rows = np.arange(count)
    repost = (rng.random(count) < REPOST_SHARE) & (rows > 0)
    # A repost carries the text of an original from shortly before it.
    latest_original = np.maximum.accumulate(np.where(repost, 0, rows))
    earlier = latest_original[np.maximum(rows - rng.integers(1, 100, count), 0)]
    posts = pl.DataFrame(
        {
            "text": texts.draw(count, rng).gather(np.where(repost, earlier, rows)),
            "created_at_ms": np.sort(times_ms + rng.integers(0, 1000, count)),
            "repost": repost,
        }
    )
    return posts.with_columns(
        id=pl.format(f"{label}-{{}}", pl.int_range(pl.len())), source=pl.lit(DEMO_SOURCE), deletes=False
    ).match_to_schema(ITEM_SCHEMA, missing_columns="insert")
