"""Seeded streams for the shift benchmark, drawn as counts a minute.

The detector sees only counts, so drawing a minute's class counts is the same as drawing its posts.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from moodwire.monitor.shifts import Shift, find_shifts

DAY_MINUTES = 1440
WEEK_MINUTES = 7 * DAY_MINUTES
ORIGIN_S = 1_704_067_200  # A Monday, 00:00 UTC.
CLASSES = ("negative", "neutral", "positive")
Counts = NDArray[np.int64]
"""A row a minute from `ORIGIN_S`, a column for each of `CLASSES`."""


@dataclass(frozen=True)
class Roughness:
    """How a real stream departs from independent posts at a steady rate."""

    posts_an_hour: float
    mood_sd: float
    volume_sd: float
    volume_memory_hours: float
    weekend_ratio: float
    copy_share: float
    copies: pl.DataFrame
    """A row for each post that was copied, with a list of its copies' `delay` in minutes."""


def measure_roughness(posts: pl.DataFrame) -> Roughness:
    """From posts in order of time, with `time_s`, `text` and `label` (an index into `CLASSES`)."""
    opening = pl.col("text").str.replace_all(r"\S+/\S+|[@#]\w+", "").str.to_lowercase()
    opening = opening.str.extract_all(r"\p{L}+").list.head(8)
    posts = posts.with_columns(opening=opening).with_columns(
        copy=~pl.col("opening").is_first_distinct() & (pl.col("opening").list.len() > 3),
        delay=(pl.col("time_s") - pl.col("time_s").min().over("opening")) // 60,
    )
    originals = posts.filter(~pl.col("copy"))
    hour = originals["time_s"].to_numpy() // 3600 - originals["time_s"][0] // 86400 * 24
    mood = originals["label"].to_numpy() - 1.0
    sizes = np.maximum(np.bincount(hour // 4), 1)
    steps = np.diff(np.bincount(hour // 4, mood) / sizes)
    sampling = mood.var() * (1 / sizes[1:] + 1 / sizes[:-1])

    hourly = np.bincount(hour)[: hour.max() // 24 * 24].reshape(-1, 24) + 0.5
    # Each day's own level is taken out: in this stream the days-long waves are real surges.
    log = np.log(hourly)
    residual = (log - log.mean(0) - log.mean(1, keepdims=True) + log.mean()).ravel()
    variance = residual.var() - (1 / hourly).mean()
    weekend = (np.arange(len(hourly)) + originals["time_s"][0] // 86400 + 3) % 7 >= 5
    return Roughness(
        posts_an_hour=len(posts) / hourly.size,
        mood_sd=float(np.sqrt(np.average(steps**2 - sampling, weights=1 / (sampling + 0.01) ** 2) / 2)),
        volume_sd=float(np.sqrt(variance)),
        volume_memory_hours=float(-1 / np.log((residual[1:] * residual[:-1]).mean() / variance)),
        weekend_ratio=float(hourly[weekend].mean() / hourly[~weekend].mean()),
        copy_share=1 - len(originals) / len(posts),
        copies=posts.filter("copy").group_by("opening", maintain_order=True).agg("delay"),
    )


def draw(
    rng: np.random.Generator,
    posts_an_hour: float,
    minutes: int,
    *,
    rough: Roughness | None = None,
    fall: NDArray[np.float64] | float = 0.0,
    surge: NDArray[np.float64] | float = 1.0,
) -> Counts:
    """40% neutral and the rest split evenly, the noisiest case. The daily peak is four times the trough."""
    clock = np.arange(minutes) + rng.integers(WEEK_MINUTES)
    rate = surge * posts_an_hour / 60 * (1 + 0.6 * np.sin(2 * np.pi * clock / DAY_MINUTES))
    mood = np.zeros(minutes) - fall
    if rough:
        week = np.where((clock + DAY_MINUTES // 4) % WEEK_MINUTES >= 5 * DAY_MINUTES, rough.weekend_ratio, 1)
        swell = np.exp(rough.volume_sd * _wander(rng, minutes, rough.volume_memory_hours))
        rate *= (1 - rough.copy_share) * week * swell / (week * swell).mean()
        mood += rough.mood_sd * _wander(rng, minutes, memory_hours=4)
    mood = np.clip(mood, -0.6, 0.6)
    counts = rng.poisson(
        rate[:, None] * np.column_stack([0.3 - mood / 2, np.full(minutes, 0.4), 0.3 + mood / 2])
    )
    if rough:
        counts += _copies(rng, rate, mood, rough, kept=min(posts_an_hour / rough.posts_an_hour, 1))
    return counts


def repost_bursts(rng: np.random.Generator, posts_an_hour: float, minutes: int) -> Counts:
    """Three a day, each of one class, fading over ten minutes: half an hour's posts or, rarely, far more."""
    counts = np.zeros((minutes, 3), np.int64)
    for start in rng.integers(minutes - 60, size=3 * minutes // DAY_MINUTES):
        size = posts_an_hour / 2 * (1 + rng.pareto(2))
        counts[start : start + 60, rng.integers(3)] += rng.poisson(size / 10 * np.exp(-np.arange(60) / 10))
    return counts


def frames(counts: Counts) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hours and minutes, as the store holds them."""

    def buckets(width: int) -> pl.DataFrame:
        starts = np.arange(0, len(counts), width)
        sums = np.add.reduceat(counts, starts)
        used = sums.any(axis=1)
        columns = {"start_s": ORIGIN_S + 60 * starts[used], **dict(zip(CLASSES, sums[used].T, strict=True))}
        return pl.DataFrame(columns).with_columns(unscored=0)

    return buckets(60), buckets(1)


def replayed(counts: Counts) -> list[Shift]:
    until_s = ORIGIN_S + 60 * len(counts)
    return find_shifts(*frames(counts), since_s=ORIGIN_S, until_s=until_s, minutes_since_s=ORIGIN_S)


def live(hours: pl.DataFrame, minutes: pl.DataFrame, now_s: int) -> list[Shift]:
    """What `serve` sees at `now_s`: 14 days of hours and 24 hours of minutes."""
    since_s = max(now_s - 14 * 86400, ORIGIN_S)
    return find_shifts(
        hours[hours["start_s"].search_sorted(since_s) : hours["start_s"].search_sorted(now_s)],
        minutes[minutes["start_s"].search_sorted(now_s - 86400) : minutes["start_s"].search_sorted(now_s)],
        since_s=since_s,
        until_s=now_s,
        minutes_since_s=max(now_s - 86400, ORIGIN_S),
    )


def _wander(rng: np.random.Generator, minutes: int, memory_hours: float) -> NDArray[np.float64]:
    """Noise of unit variance that forgets its past exponentially."""
    kernel = np.exp(-np.arange(int(300 * memory_hours)) / (60 * memory_hours))
    noise = rng.standard_normal(minutes + len(kernel) - 1)
    return np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")


def _copies(
    rng: np.random.Generator,
    rate: NDArray[np.float64],
    mood: NDArray[np.float64],
    rough: Roughness,
    kept: float,
) -> Counts:
    """Real runs of copies with their real delays, each given one class. A small topic keeps only a share."""
    sizes = rough.copies["delay"].list.len().to_numpy().astype(np.int64)
    delays = rough.copies["delay"].explode().to_numpy()
    runs_a_post = rough.copy_share / (1 - rough.copy_share) / sizes.mean() / kept
    starts = np.repeat(np.arange(len(rate)), rng.poisson(rate * runs_a_post))
    chance = rng.random(len(starts)) + mood[starts] / 2
    labels = (chance > 0.3).astype(np.int64) + (chance > 0.7)
    runs = rng.integers(len(sizes), size=len(starts))
    run = np.repeat(np.arange(len(runs)), sizes[runs])
    within = np.arange(len(run)) - (np.cumsum(sizes[runs]) - sizes[runs])[run]
    minute = starts[run] + delays[(np.cumsum(sizes) - sizes)[runs][run] + within]
    seen = (minute < len(rate)) & (rng.random(len(run)) < kept)
    return np.bincount(minute[seen] * 3 + labels[run][seen], minlength=3 * len(rate)).reshape(-1, 3)
