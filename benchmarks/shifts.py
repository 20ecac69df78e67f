"""The shift detector's false alarms, delays and stability: `python benchmarks/shifts.py --data DIR`."""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from shift_streams import (
    CLASSES,
    DAY_MINUTES,
    ORIGIN_S,
    WEEK_MINUTES,
    Counts,
    Roughness,
    draw,
    frames,
    live,
    measure_roughness,
    replayed,
    repost_bursts,
)

from moodwire.model import Classifier
from moodwire.monitor.shifts import Shift, telling_words

WEEKS = 50
POSTS_ALLOWED = {10: 500, 200: 1000, 10_000: 1000}
Rng = np.random.Generator


def false_alarms(rng: Rng, stream: Callable[[Rng], Counts], from_minute: int) -> str:
    shifts = [shift for _ in range(WEEKS) for shift in replayed(stream(rng))]
    kinds = Counter(shift.kind for shift in shifts if shift.detected_s > ORIGIN_S + 60 * from_minute)
    return f"{kinds.total() / WEEKS:.2f} ({kinds['surge'] / WEEKS:.2f} surges)"


def quiet_weeks(rng: Rng, rate: float, rough: Roughness | None) -> None:
    def weeks(rng: Rng, count: int = 2) -> Counts:
        return draw(rng, rate, count * WEEK_MINUTES, rough=rough)

    def after_strays(rng: Rng) -> Counts:
        strays = np.zeros((WEEK_MINUTES + rng.integers(60), 3), np.int64)
        strays[rng.integers(len(strays), size=8), 1] = 1
        return np.vstack([strays, weeks(rng, 1)])

    def with_outages(rng: Rng) -> Counts:
        counts = weeks(rng, 1)
        for minutes in (60, 60, 600, 600):
            start = rng.integers(len(counts))
            counts[start : start + minutes] = 0
        return counts

    cases: dict[str, tuple[Callable[[Rng], Counts], int]] = {
        "second week": (weeks, WEEK_MINUTES),
        "first week": (lambda rng: weeks(rng, 1), 0),
        "after strays": (after_strays, 0),
        "with outages": (with_outages, 0),
    }
    if not rough:
        cases["reposts unmarked"] = (
            lambda rng: weeks(rng) + repost_bursts(rng, rate, 2 * WEEK_MINUTES),
            WEEK_MINUTES,
        )
    print(
        "  false alarms a week:",
        "; ".join(f"{name} {false_alarms(rng, *case)}" for name, case in cases.items()),
    )


def falls(rng: Rng, rate: int, rough: Roughness | None, size: float, trials: int) -> None:
    """A fall counts as found only by a shift that is detected after it began."""
    delays: list[float] = []
    repeats = 0
    for _ in range(trials):
        onset = WEEK_MINUTES + int(rng.integers(60))
        minutes = onset + (5 if rate < 100 else 2) * DAY_MINUTES
        counts = draw(rng, rate, minutes, rough=rough, fall=size * (np.arange(minutes) >= onset))
        found = [(shift.detected_s - ORIGIN_S) // 60 for shift in replayed(counts) if shift.kind == "fall"]
        found = [minute for minute in found if minute > onset]
        delays.append(counts[onset : found[0]].sum() if found else np.inf)
        repeats += len(found) > 1
    median, late = np.quantile(delays, [0.5, 0.95], method="higher")
    print(
        f"  falls of {size}: {np.mean(np.array(delays) <= POSTS_ALLOWED[rate]):.1%} within"
        f" {POSTS_ALLOWED[rate]} posts, median {median:.0f}, 95% by {late:.0f},"
        f" ever {np.isfinite(delays).mean():.1%}, followed by a second fall {repeats / trials:.1%}"
    )


def surges(rng: Rng, rate: int, rough: Roughness, ratio: float, trials: int) -> None:
    """Each lasts three hours."""
    delays: list[int] = []
    for _ in range(trials):
        onset = WEEK_MINUTES + int(rng.integers(60))
        counts = draw(
            rng, rate, onset + 180, rough=rough, surge=np.where(np.arange(onset + 180) >= onset, ratio, 1.0)
        )
        found = [
            (shift.detected_s - ORIGIN_S) // 60 - onset for shift in replayed(counts) if shift.kind == "surge"
        ]
        delays += [minutes for minutes in found if minutes > 0][:1]
    print(f"  surges of {ratio}: {len(delays) / trials:.0%} found, median {np.median(delays):.0f} minutes")


def stability(counts: Counts) -> None:
    """Look every 20 minutes as `serve` does, and compare the open shifts with those of one replay."""

    def key(shift: Shift) -> tuple[str, int, int]:
        return shift.kind, shift.start_s, shift.detected_s

    whole = {key(shift): shift for shift in replayed(counts)}
    hours, minutes = frames(counts)
    times_s = range(ORIGIN_S + 3600, ORIGIN_S + 60 * len(counts), 1200)
    started = time.process_time()
    looks = [live(hours, minutes, now_s) for now_s in times_s]
    call_ms = 1000 * (time.process_time() - started) / len(looks)
    opened = {key(shift) for look in looks for shift in look if shift.end_s is None}
    lost = {
        name
        for now_s, look in zip(times_s, looks, strict=True)
        for name, shift in whole.items()
        if shift.detected_s <= now_s <= (shift.end_s or now_s) and name not in map(key, look)
    }
    last_seen = [
        any(
            s.kind == shift.kind and s.start_s <= shift.detected_s and shift.start_s < (s.end_s or np.inf)
            for s in looks[at]
        )
        for shift in whole.values()
        if (at := (shift.detected_s + 3 * 86400 - times_s[0]) // 1200) < len(looks)
    ]
    print(
        f"  replay finds {len(whole)}; live, {len(lost)} differ at some look while open and"
        f" {len(opened - set(whole))} others open; {sum(last_seen)} of {len(last_seen)} still listed"
        f" after 3 days; {call_ms:.2f} ms a call"
    )


def eventful(rng: Rng, rate: int, rough: Roughness) -> Counts:
    """Six weeks with a fall, a rise or a surge every three days, lasting from 20 minutes to two days."""
    minutes = 6 * WEEK_MINUTES
    fall, surge = np.zeros(minutes), np.ones(minutes)
    for start in range(2 * DAY_MINUTES, minutes, 3 * DAY_MINUTES + 97):
        during = slice(start, start + int(20 * 144 ** rng.random()))
        fall[during], surge[during] = rng.choice([0.5, 0.3, 0, -0.3]), rng.choice([1, 4, 8])
    return draw(rng, rate, minutes, rough=rough, fall=fall, surge=surge)


def wework(posts: pl.DataFrame) -> None:
    offset_s = posts["time_s"][0] // 86400 * 86400 - ORIGIN_S
    minute = (posts["time_s"].to_numpy() - offset_s - ORIGIN_S) // 60
    counts = np.zeros((minute.max() + 1, 3), np.int64)
    np.add.at(counts, (minute, posts["label"].to_numpy()), 1)

    def sample(from_s: int, to_s: int | None, size: int) -> list[str]:
        inside = pl.col("time_s").is_between(from_s + offset_s, (to_s or 2**40) + offset_s, closed="left")
        return posts.filter(inside)["text"].shuffle(seed=0).head(size).to_list()

    shifts = replayed(counts)
    print("WeWork:", dict(Counter(shift.kind for shift in shifts)))
    stability(counts)
    for shift in sorted(shifts, key=lambda shift: -shift.excess_posts):
        during, before = (
            sample(shift.start_s, shift.end_s, 400),
            sample(shift.baseline_start_s, shift.start_s, 2000),
        )
        start, peak = (datetime.fromtimestamp(at_s + offset_s, UTC) for at_s in (shift.start_s, shift.peak_s))
        print(
            f"  {shift.kind} from {start:%d %b %H:%M}, peak {peak:%d %b %H:%M}, size {shift.size:.2f},"
            f" {shift.posts} posts, {shift.excess_posts} excess:",
            ", ".join(telling_words(during, before, ignore={"wework"})),
        )


def read_wework(data: Path) -> pl.DataFrame:
    posts = pl.read_ndjson(data / "streams" / "wework_2019.jsonl.zst")
    labels = Classifier().score_texts(posts["text"])["label"]
    return (
        posts.select(
            "text",
            time_s=pl.col("created_at").str.to_datetime(time_zone="UTC").dt.epoch("s"),
            label=labels.cast(pl.String).replace_strict(CLASSES, range(3), default=None),
        )
        .drop_nulls()
        .sort("time_s", maintain_order=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds streams/wework_2019.jsonl.zst")
    parser.add_argument("--seed", type=int, default=2019, help="thresholds were chosen on seeds below 10")
    arguments = parser.parse_args()
    posts = read_wework(arguments.data)
    wework(posts)
    rough = measure_roughness(posts)
    print({name: round(value, 3) for name, value in vars(rough).items() if isinstance(value, float)})
    rng = np.random.default_rng(arguments.seed)
    for name, roughness in (("steady", None), ("rough", rough)):
        print(f"{name}, 0.5 posts an hour")
        quiet_weeks(rng, 0.5, roughness)
        for rate in POSTS_ALLOWED:
            print(f"{name}, {rate} posts an hour")
            quiet_weeks(rng, rate, roughness)
            falls(rng, rate, roughness, 0.2, trials=200 if roughness else 1000)
            if roughness:
                falls(rng, rate, roughness, 0.3, trials=200)
                surges(rng, rate, roughness, 5, trials=100)
                stability(eventful(rng, rate, roughness))


if __name__ == "__main__":
    main()
