"""The shifts that `moodwire replay` finds in a real crisis: `python benchmarks/shifts_wework.py --data DIR`.

It fails if a rise is dilution or a shift of 100 posts has no words. Whether the largest are real events is
for the reader to judge.
"""

import argparse
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

TOPICS = (
    "WeWork=wework",
    "SoftBank=softbank",
    "Neumann=neumann",
    "IPO=ipo",
    "Layoffs=layoffs OR layoff",
    "Uber=uber",
)
POSTS_FOR_WORDS = 100


def replay(file: Path, out: Path) -> tuple[dict, pl.DataFrame]:
    topics = [f"--topic={topic}" for topic in TOPICS]
    command = [sys.executable, "-m", "moodwire.cli", "replay", file, "--out", out, "--posts", *topics]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    posts = pl.read_csv(
        out / "scored_posts.csv", columns=["topic", "created_at", "label"], try_parse_dates=True
    )
    return json.loads((out / "summary.json").read_text("utf-8")), posts


def balances(posts: pl.DataFrame, shift: dict) -> list[float]:
    """Of positive and negative posts alone, in the week before a shift and during it."""
    start = datetime.fromisoformat(shift["start"])
    end = datetime.fromisoformat(shift["end"]) if shift["end"] else posts["created_at"].max()
    opinion = pl.col("label").replace_strict({"positive": 1, "negative": -1}, default=None).mean()
    spans = ((pl.lit(start) - pl.duration(days=7), start), (start, end))
    own = posts.filter(topic=shift["topic"])
    return [
        own.filter(pl.col("created_at").is_between(*span, "left")).select(opinion).item() or 0
        for span in spans
    ]


def report(summary: dict, posts: pl.DataFrame) -> list[str]:
    """Prints the shifts by event, the largest first, and returns the faults."""
    faults, shifts = [], sorted(summary["shifts"], key=lambda shift: -shift["rank"])
    events = list(dict.fromkeys(shift["event"] for shift in shifts))
    print(f"{len(shifts)} shifts in {len(events)} events, and {len(summary['floods'])} floods")
    for shift in [*sorted(shifts, key=lambda shift: events.index(shift["event"])), *summary["floods"]]:
        before, during = balances(posts, shift)
        name = f"{shift['topic']} {shift['kind']} {shift['start'][5:16]}"
        number = events.index(shift["event"]) + 1 if shift["event"] in events else ""
        print(
            f"{number:>3} {name:30} rank {shift['rank']:<7.0f}{shift['size']:6.2f} {shift['posts']:5} posts,",
            f"balance {before:.2f} to {during:.2f}:",
            ", ".join(shift["words"][:5]),
            f"[{shift['flood']['posts']} are one text]" if shift["flood"] else "",
        )
        if shift["kind"] == "rise" and during <= before:
            faults.append(f"{name} is dilution")
        if shift["posts"] >= POSTS_FOR_WORDS and not shift["words"]:
            faults.append(f"{name} has no words")
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds streams/wework_2019.jsonl.zst")
    parser.add_argument("--dates-only", action="store_true", help="cut each post's time to its date")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        file = arguments.data / "streams" / "wework_2019.jsonl.zst"
        if arguments.dates_only:
            dated = pl.read_ndjson(file).with_columns(pl.col("created_at").str.head(10))
            dated.write_ndjson(file := Path(folder, "dates.jsonl"))
        sys.exit("\n".join(report(*replay(file, Path(folder, "out")))) or None)
