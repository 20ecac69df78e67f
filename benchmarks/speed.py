"""A worker and its peers, in turn, on the same real posts, Kafka and Redis. docs/speed.md has the method."""

import argparse
import json
import math
import re
import subprocess
import time
from collections import Counter, defaultdict
from dataclasses import astuple
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import polars as pl
import roberta
from stages import show_shares
from stream import Run, Stream
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.model import Classifier
from support.commands import MOODWIRE

PEERS = Path(__file__).parent.resolve() / "peers"
BRANDS_RANK = 4500


def accuracies(options):
    """Each one's macro-recall on TweetEval. The fastText peer is trained here, on the three-class sets."""
    sets = [corpus.read_rows([file]) for file in sorted(options.data.glob("sentiment/*/*.train.jsonl.zst"))]
    train = pl.concat(rows for rows in sets if rows["label"].n_unique() == 3).sample(
        fraction=1, shuffle=True, seed=0
    )
    test = corpus.read_rows([options.data / "sentiment/en/tweeteval.test.jsonl.zst"])
    files = [options.cache / name for name in ("train.json", "test.json", "sentiment.bin", "labels.json")]
    if not files[3].exists():
        files[0].write_text(json.dumps(train.select("label", "text").rows()))
        files[1].write_text(json.dumps(test["text"].to_list()))
        files[3].write_bytes(
            subprocess.check_output([options.peers_python, PEERS / "prepare.py", *files[:3]])
        )
    labels = json.loads(files[3].read_text()) | {
        "moodwire": [v.label for v in Classifier().score(test["text"])]
    }
    recalls = test.select(
        "label", **{name: pl.col("label").eq_missing(pl.Series(each)) for name, each in labels.items()}
    )
    return recalls.group_by("label").mean().drop("label").mean().row(0, named=True)


def vader_loop(texts):
    score, began_s = SentimentIntensityAnalyzer().polarity_scores, time.process_time()
    for text in texts:
        score(text)
    return len(texts) / (time.process_time() - began_s)


def measure(options, stream, posts):
    words = [argument for word in corpus.topic_words(posts, 100) for argument in ("--topic", word)]
    worker = [*MOODWIRE, "worker", "--device", options.device]
    everything = [*worker, *words, "--topic", "all=*"]
    peer = ["--lid", options.lid.resolve(), "--sentiment", options.cache / "sentiment.bin", *words]
    fasttext, quix = (
        [options.peers_python, PEERS / f"{name}_worker.py", *peer] for name in ("fasttext", "quix")
    )
    # These 100 rarer words match 2 to 3% of the posts, as brands do in a real stream.
    brands = [part for word in corpus.topic_words(posts, 100, skip=BRANDS_RANK) for part in ("--topic", word)]
    filtering = [*fasttext[:2], *peer[:4], *brands, "--only-matches"]
    count = len(posts)
    cases = {
        ("moodwire", "packed"): (everything, "packed", count),
        ("fasttext", "packed"): (fasttext, "packed", count),
        ("quix", "packed"): (quix, "packed", count // 10),
        ("moodwire", "one post a record"): (everything, "single", count // 2),
        ("fasttext", "one post a record"): (fasttext, "single", count // 2),
        ("moodwire", "packed, two workers"): (everything, "packed", count, 2),
        ("moodwire", "packed, the share of one of two workers"): (everything, "packed", count // 2),
        ("moodwire", "100 brands"): ([*worker, *brands], "packed", count),
        ("fasttext", "100 brands"): (filtering, "packed", count),
    }
    if options.other:
        other = ["env", f"PYTHONPATH={options.other.resolve()}"]
        ours = {records: plan for (name, records), plan in cases.items() if name == "moodwire"}
        cases |= {("other", records): ([*other, *plan[0]], *plan[1:]) for records, plan in ours.items()}
    cases = {case: plan for case, plan in cases.items() if re.search(options.only, " ".join(case))}
    stream.fill("packed", posts, packed=True)
    if any(plan[1] == "single" for plan in cases.values()):
        stream.fill("single", posts.head(count // 2), packed=False)
    runs = defaultdict(list)
    for _ in range(options.runs):
        for case, plan in cases.items():
            runs[case].append(stream.consume(*plan))
    for case, plan in cases.items():
        if options.profile and case[0] == "moodwire":
            samples = Counter()
            for _ in range(3):
                stream.consume(*plan, samples=samples)
            print(*case)
            show_shares(samples)
    return {case: Run(*map(median, zip(*map(astuple, each), strict=True))) for case, each in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers-python", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--lid", type=Path, required=True, help="fastText's lid.176.ftz")
    parser.add_argument("--cache", type=lambda path: Path(path).resolve(), default=".tools/peers")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--posts", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="Only the rows whose name this regex finds.")
    parser.add_argument("--other", type=Path, help="A folder that holds another version, as moodwire/.")
    parser.add_argument("--profile", action="store_true", help="Also show where a worker's time goes.")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    accuracy, posts = accuracies(options), corpus.real_posts(options.data, options.posts, options.seed)
    with TemporaryDirectory() as folder, Stream(Path(folder)) as stream:
        runs = measure(options, stream, posts)
    print(
        f"{posts['text'].str.count_matches(r'[^ ]+').mean():.1f} words a post; medians of {options.runs} runs"
    )
    print("name", "records", *Run.__annotations__, "moodwire is", "TweetEval", sep="\t")
    for (name, records), run in runs.items():
        ratio = runs.get(("moodwire", records), run).posts_a_cpu_s / run.posts_a_cpu_s
        figures = [f"{figure:,.2f}" for figure in (*astuple(run), ratio, 100 * accuracy.get(name, math.nan))]
        print(name, records, *figures, sep="\t")
    if not options.only:
        texts = posts["text"].to_list()
        print(f"a bare VADER loop: {median(vader_loop(texts[:30_000]) for _ in range(options.runs)):,.0f}")
        print(f"RoBERTa-base, int8: {roberta.posts_a_cpu_s(texts[:500], options.cache):,.0f}")


if __name__ == "__main__":
    main()
