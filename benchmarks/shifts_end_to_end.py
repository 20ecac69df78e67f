"""False alarms through `moodwire replay` itself, on real posts with a daily cycle and bursts of reposts."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus
import numpy as np
import polars as pl
from shift_streams import ORIGIN_S, WEEK_MINUTES, draw

BURSTS_A_DAY = 3


def stream(texts, rng, posts_an_hour, weeks):
    """A burst repeats one post within about half an hour, on average as often as two hours have posts."""
    minutes = weeks * WEEK_MINUTES
    minute = np.repeat(np.arange(minutes), draw(rng, posts_an_hour, minutes).sum(axis=1))
    posts = pl.DataFrame({"text": texts.sample(len(minute), with_replacement=True, seed=0), "minute": minute})
    viral = posts.sample(BURSTS_A_DAY * 7 * weeks, seed=0)
    reposts = viral[np.repeat(np.arange(len(viral)), rng.geometric(1 / (2 * posts_an_hour), len(viral)))]
    delays = rng.exponential(10, len(reposts)).astype(int)
    reposts = reposts.with_columns(pl.col("minute") + delays, text="RT @user: " + pl.col("text"))
    return pl.concat([posts, reposts]).select("text", created_at=ORIGIN_S + pl.col("minute") * 60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    texts = corpus.real_posts(parser.parse_args().data, 500_000)["text"]
    for posts_an_hour, weeks in ((10, 50), (10_000, 2)):
        with TemporaryDirectory() as folder:
            file, out = Path(folder, "posts.parquet"), Path(folder, "out")
            stream(texts, np.random.default_rng(2019), posts_an_hour, weeks).write_parquet(file)
            subprocess.run([sys.executable, "-m", "moodwire.cli", "replay", file, "--out", out], check=True)
            alarms = len(json.loads((out / "summary.json").read_text())["shifts"])
        print(f"{posts_an_hour:,} posts an hour: {alarms} false alarms in {weeks} weeks")
