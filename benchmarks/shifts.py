"""The shift detector's false alarms and delays: `python benchmarks/shifts.py --data DIR`."""

import argparse
from pathlib import Path

import numpy as np
from shift_streams import (
    DAY_MINUTES,
    ORIGIN_S,
    WEEK_MINUTES,
    Rng,
    Roughness,
    Stream,
    Texts,
    matched,
    read_wework,
    replayed,
)

# By posts an hour: within how many posts a fall must be found. On the smallest topic that is no question.
POSTS_ALLOWED = {0.5: None, 10: 500, 200: 1000, 2000: 1000, 10_000: 1000}
FALL, SURGE, SURGE_MINUTES = 0.2, 5, 180


def weeks_then_a_fall(rng: Rng, stream: Stream, trials: int) -> list[str]:
    """A trial is two quiet weeks and a lasting fall, which is missed if a false one is still open."""
    first_week, second_week, delays = 0, 0, []
    for _ in range(trials):
        onset = 2 * WEEK_MINUTES + int(rng.integers(60))
        minutes = onset + (5 if stream.posts_an_hour < 100 else 1) * DAY_MINUTES
        counts, posts = stream.draw(rng, minutes, fall=FALL * (np.arange(minutes) >= onset))
        shifts = [((shift.detected_s - ORIGIN_S) // 60, shift.kind) for shift in replayed(counts)]
        first_week += sum(minute <= WEEK_MINUTES for minute, _ in shifts)
        second_week += sum(WEEK_MINUTES < minute <= 2 * WEEK_MINUTES for minute, _ in shifts)
        found = [minute for minute, kind in shifts if kind == "fall" and minute > onset]
        delays.append(posts[onset : found[0]].sum() if found else np.inf)
    allowed = POSTS_ALLOWED[stream.posts_an_hour]
    falls = f"{np.mean(np.array(delays) <= allowed):.0%} ({np.median(delays):,.0f})" if allowed else ""
    return [f"{first_week / trials:.2f}", f"{second_week / trials:.2f}", falls]


def surges(rng: Rng, stream: Stream, trials: int) -> str:
    delays = []
    for _ in range(trials):
        onset = WEEK_MINUTES + int(rng.integers(60))
        is_during = np.arange(onset + SURGE_MINUTES) >= onset
        counts, _ = stream.draw(rng, len(is_during), surge=np.where(is_during, SURGE, 1.0))
        found = [(shift.detected_s - ORIGIN_S) // 60 for shift in replayed(counts) if shift.kind == "surge"]
        delays += [minute - onset for minute in found if minute > onset][:1]
    return f"{len(delays) / trials:.0%} ({np.median(delays):.0f})" if delays else "0%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds streams/wework_2019.jsonl.zst")
    parser.add_argument("--seed", type=int, default=2027, help="thresholds were chosen on seeds below 10")
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    posts = matched(read_wework(arguments.data))
    texts, rough = Texts.of(posts), Roughness.of(posts)
    print({name: round(value, 3) for name, value in vars(rough).items() if isinstance(value, float)})
    print(
        "posts an hour | stream | false alarms, first week | second week | falls (posts) | surges (minutes)"
    )
    rng = np.random.default_rng(arguments.seed)
    for rate in POSTS_ALLOWED:
        for name, roughness in (("steady", None), ("rough", rough)):
            for bursts in (False, True):
                stream = Stream(texts, rate, roughness, bursts)
                row = weeks_then_a_fall(rng, stream, arguments.trials if roughness else arguments.trials // 2)
                row.append(surges(rng, stream, arguments.trials // 2) if roughness and not bursts else "")
                print(f"{rate:,} | {name}{', bursts' if bursts else ''} |", " | ".join(row), flush=True)


if __name__ == "__main__":
    main()
