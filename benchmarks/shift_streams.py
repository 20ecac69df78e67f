"""Seeded streams of real posts for the shift benchmark, counted by the real pipeline and its rule for copies.

The pipeline is deterministic, so each distinct text goes through it once, and a stream is a list of rows.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from moodwire.ingest.items import ITEM_SCHEMA
from moodwire.model import Classifier
from moodwire.monitor.pipeline.copies import distinct_texts, mark_copies
from moodwire.monitor.pipeline.coverage import Coverage
from moodwire.monitor.pipeline.match import Pipeline
from moodwire.monitor.shifts import Buckets, Shift, TopicCounts, find_shifts
from moodwire.monitor.topics.config import Topic

DAY_MINUTES = 1440
WEEK_MINUTES = 7 * DAY_MINUTES
ORIGIN_S = 1_704_067_200  # A Monday, 00:00 UTC.
TOPIC = Topic("WeWork", "wework")
# Above this many posts an hour, those that nobody copies are drawn as counts. Copies are always posts.
MOST_AS_POSTS = 1000
BURSTS_A_DAY = 3
NEAR_COPIES = (
    "{}",
    "{} https://example.org/a via @reader",
    "Wow, look at this: {}",
    "@reader {} Any thoughts? #news",
)

Rng = np.random.Generator
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Counts = Ints
"""A row a minute from `ORIGIN_S`, with the columns of `Buckets.counts`."""


def read_wework(data: Path) -> pl.DataFrame:
    posts = pl.read_ndjson(data / "streams" / "wework_2019.jsonl.zst")
    time_ms = pl.col("created_at").str.to_datetime(time_zone="UTC").dt.epoch("ms")
    return posts.select("text", time_ms=time_ms).sort("time_ms", maintain_order=True)


def matched(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts that the topic matches, with their `label` and `fingerprint`."""
    pipeline = Pipeline(Classifier(), [TOPIC])
    items = posts.select("text", repost=False).match_to_schema(ITEM_SCHEMA, missing_columns="insert")
    parts = []
    for start in range(0, len(posts), 5000):
        matches = pipeline.matches(items.slice(start, 5000))
        parts.append(posts[matches["row"] + start].hstack(matches["topic", "label", "fingerprint"]))
    return pl.concat(parts)


@dataclass(frozen=True)
class Texts:
    """Distinct real posts, each followed by its near-copies. `of_label` has the originals' rows."""

    verdicts: pl.DataFrame
    of_label: list[Ints]

    @classmethod
    def of(cls, posts: pl.DataFrame) -> "Texts":
        texts = (
            distinct_texts(posts.filter(pl.col("fingerprint") > 0)).select("text").with_row_index("original")
        )
        forms = pl.concat(texts.with_columns(text=pl.format(form, "text")) for form in NEAR_COPIES)
        verdicts = matched(forms).sort("original", maintain_order=True)
        verdicts = verdicts.filter(pl.len().over("original") == len(NEAR_COPIES)).drop("text", "original")
        labels = verdicts["label"].to_physical().to_numpy()[:: len(NEAR_COPIES)]
        return cls(verdicts, [len(NEAR_COPIES) * np.flatnonzero(labels == label) for label in range(3)])

    def originals(self, rng: Rng, labels: Ints) -> Ints:
        """A text for each label. None comes again until all the others of its label have."""
        rows = np.empty(len(labels), np.int64)
        for label, choices in enumerate(self.of_label):
            rows[labels == label] = np.resize(rng.permutation(choices), np.count_nonzero(labels == label))
        return rows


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

    @classmethod
    def of(cls, posts: pl.DataFrame) -> "Roughness":
        """Copies are measured in a way of their own, wider than the product's rule, and at any distance."""
        opening = pl.col("text").str.replace_all(r"\S+/\S+|[@#]\w+", "").str.to_lowercase()
        posts = posts.filter(pl.col("label") != "unscored").with_columns(
            opening=opening.str.extract_all(r"\p{L}+").list.head(8), time_s=pl.col("time_ms") // 1000
        )
        posts = posts.with_columns(
            copy=~pl.col("opening").is_first_distinct() & (pl.col("opening").list.len() > 3),
            delay=(pl.col("time_s") - pl.col("time_s").min().over("opening")) // 60,
        )
        originals = posts.filter(~pl.col("copy"))
        hour = originals["time_s"].to_numpy() // 3600 - originals["time_s"][0] // 86400 * 24
        mood = originals["label"].to_physical().to_numpy() - 1.0
        sizes = np.maximum(np.bincount(hour // 4), 1)
        steps = np.diff(np.bincount(hour // 4, mood) / sizes)
        sampling = mood.var() * (1 / sizes[1:] + 1 / sizes[:-1])

        hourly = np.bincount(hour)[: hour.max() // 24 * 24].reshape(-1, 24) + 0.5
        # Each day's own level is taken out: in this stream the days-long waves are real surges.
        log = np.log(hourly)
        residual = (log - log.mean(0) - log.mean(1, keepdims=True) + log.mean()).ravel()
        variance = residual.var() - (1 / hourly).mean()
        weekend = (np.arange(len(hourly)) + originals["time_s"][0] // 86400 + 3) % 7 >= 5
        return cls(
            posts_an_hour=len(posts) / hourly.size,
            mood_sd=float(np.sqrt(np.average(steps**2 - sampling, weights=1 / (sampling + 0.01) ** 2) / 2)),
            volume_sd=float(np.sqrt(variance)),
            volume_memory_hours=float(-1 / np.log((residual[1:] * residual[:-1]).mean() / variance)),
            weekend_ratio=float(hourly[weekend].mean() / hourly[~weekend].mean()),
            copy_share=1 - len(originals) / len(posts),
            copies=posts.filter("copy").group_by("opening", maintain_order=True).agg("delay"),
        )


@dataclass(frozen=True)
class Stream:
    """40% neutral and the rest split evenly, the noisiest case. The daily peak is four times the trough."""

    texts: Texts
    posts_an_hour: float
    rough: Roughness | None = None
    bursts: bool = False

    def draw(
        self, rng: Rng, minutes: int, *, fall: Floats | float = 0.0, surge: Floats | float = 1.0
    ) -> tuple[Counts, Ints]:
        """Its counts, and its posts a minute without the bursts."""
        clock, rough = np.arange(minutes) + rng.integers(WEEK_MINUTES), self.rough
        rate = surge * self.posts_an_hour / 60 * (1 + 0.6 * np.sin(2 * np.pi * clock / DAY_MINUTES))
        mood = np.zeros(minutes) - fall
        if rough:
            week = np.where(
                (clock + DAY_MINUTES // 4) % WEEK_MINUTES >= 5 * DAY_MINUTES, rough.weekend_ratio, 1
            )
            swell = np.exp(rough.volume_sd * _drift(rng, minutes, rough.volume_memory_hours))
            rate *= (1 - rough.copy_share) * week * swell / (week * swell).mean()
            mood += rough.mood_sd * _drift(rng, minutes, memory_hours=4)
        mood = np.clip(mood, -0.6, 0.6)
        plain = rng.poisson(
            rate[:, None] * np.column_stack([0.3 - mood / 2, np.full(minutes, 0.4), 0.3 + mood / 2])
        )
        counts, posts = np.zeros((minutes, 5), np.int64), plain.sum(axis=1)
        drawn = [_posts(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        if self.posts_an_hour > MOST_AS_POSTS:
            counts[:, :3] = plain
        else:
            minute, label = np.divmod(np.repeat(np.arange(plain.size), plain.ravel()), 3)
            drawn.append(_posts(minute, self.texts.originals(rng, label)))
        if rough:
            drawn.append(self._copies(rng, rate, mood, rough))
            posts += np.bincount(drawn[-1]["minute"], minlength=minutes)
        if self.bursts:
            drawn += [self._burst(rng, minutes) for _ in range(BURSTS_A_DAY * minutes // DAY_MINUTES)]
        rows = pl.concat(drawn)
        time_ms = (ORIGIN_S + 60 * pl.col("minute")) * 1000 + rng.integers(60_000, size=len(rows))
        rows = rows.hstack(self.texts.verdicts[rows["row"]]).with_columns(time_ms=time_ms)
        return counts + count(rows, minutes), posts

    def _copies(self, rng: Rng, rate: Floats, mood: Floats, rough: Roughness) -> pl.DataFrame:
        """Real runs of copies with their real delays. A small topic keeps only a share of each run."""
        kept = min(self.posts_an_hour / rough.posts_an_hour, 1)
        sizes = rough.copies["delay"].list.len().to_numpy().astype(np.int64)
        delays = rough.copies["delay"].explode().to_numpy()
        runs_a_post = rough.copy_share / (1 - rough.copy_share) / sizes.mean() / kept
        starts = np.repeat(np.arange(len(rate)), rng.poisson(rate * runs_a_post))
        chance = rng.random(len(starts)) + mood[starts] / 2
        originals = self.texts.originals(rng, (chance > 0.3).astype(np.int64) + (chance > 0.7))
        runs = rng.integers(len(sizes), size=len(starts))
        run = np.repeat(np.arange(len(runs)), sizes[runs])
        within = np.arange(len(run)) - (np.cumsum(sizes[runs]) - sizes[runs])[run]
        minute = starts[run] + delays[(np.cumsum(sizes) - sizes)[runs][run] + within]
        seen = (minute < len(rate)) & (rng.random(len(run)) < kept)
        return _posts(minute[seen], originals[run][seen] + rng.integers(len(NEAR_COPIES), size=seen.sum()))

    def _burst(self, rng: Rng, minutes: int) -> pl.DataFrame:
        """Near-copies of one post by many, or different posts of one label by one author.

        It fades over ten minutes, and on average has an hour's posts, or 150 on a smaller topic.
        """
        size = int(max(self.posts_an_hour, 150) / 2 * (1 + min(rng.pareto(2), 10)))
        minute = rng.integers(minutes - 60) + np.minimum(rng.exponential(10, size), 59).astype(np.int64)
        choices = self.texts.of_label[rng.integers(3)]
        if rng.random() < 0.5:
            return _posts(minute, rng.choice(choices) + rng.integers(len(NEAR_COPIES), size=size))
        return _posts(minute, rng.choice(choices, size), author=f"flooder{rng.integers(1000)}")


def count(posts: pl.DataFrame, minutes: int) -> Counts:
    marked = mark_copies(posts.with_columns(repost=False))
    column = np.where(marked["copy"], 4, marked["label"].to_physical())
    minute = (marked["time_ms"].to_numpy() // 1000 - ORIGIN_S) // 60
    return np.bincount(minute * 5 + column, minlength=minutes * 5).reshape(-1, 5)


def replayed(counts: Counts, coverage: Coverage | None = None) -> list[Shift]:
    """Without floods, which are no alarms."""
    used = np.flatnonzero(counts.any(axis=1))
    minutes = Buckets(ORIGIN_S + 60 * used, counts[used])
    until_s = ORIGIN_S + 60 * len(counts)
    whole = TopicCounts(minutes, ORIGIN_S, coverage or Coverage.of([(ORIGIN_S, until_s)]), until_s)
    return [shift for shift in find_shifts(whole) if shift.kind != "flood"]


def _posts(minute: Ints, row: Ints, author: str | None = None) -> pl.DataFrame:
    return pl.DataFrame({"minute": minute, "row": row}).with_columns(author=pl.lit(author, pl.String))


def _drift(rng: Rng, minutes: int, memory_hours: float) -> Floats:
    """Noise of unit variance that forgets its past exponentially."""
    kernel = np.exp(-np.arange(int(300 * memory_hours)) / (60 * memory_hours))
    noise = rng.standard_normal(minutes + len(kernel) - 1)
    return np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")
