"""The classifier's CPU time on real posts, and its network's beside others of the same kind.

python benchmarks/model_speed.py DATA [--device cuda] [--model DIR]
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from moodwire.export.graph import read_graphs, write_graphs
from moodwire.model import Classifier
from moodwire.model.bundle import read_bundle
from moodwire.model.lstm import Lstm
from moodwire.model.runtime import Runtime
from moodwire.model.words import Targets, split_words
from moodwire.training.corpora import fingerprint, read_corpora, shuffled

BATCH_POSTS = 20_000
RUNS = 5
STEPS, POSTS = 17, 512


def seconds(work, device):
    clock = time.perf_counter if device == "cuda" else time.process_time
    start = clock()
    work()
    return clock() - start


def started(model, device):
    classifier = Classifier(model, device=device)
    classifier.score(["hello"])  # Loads the tokenizer.
    return classifier


def middle_words(words):
    """A question a post, about its middle word."""
    has_words = words.lengths > 0
    return Targets(np.arange(len(words)), words.lengths[has_words] // 2, np.append(0, has_words.cumsum()))


def time_posts(name, texts, model, device):
    batches = [split_words(texts.slice(at, BATCH_POSTS)) for at in range(0, len(texts), BATCH_POSTS)]
    tones, targets = [None] * len(batches), list(map(middle_words, batches))

    def run():
        score = started(model, device).score_words
        return [
            seconds(partial(list, map(score, batches, asked)), device) for asked in (tones, tones, targets)
        ]

    cold, warm, aimed = (
        1e6 * median(times) / len(texts) for times in zip(*(run() for _ in range(RUNS)), strict=True)
    )
    words = split_words(texts)
    print(
        f"{name}: {len(texts):,} posts of {words.lengths.mean():.1f} words, "
        f"{len(words.spellings) / len(texts):.1f} of them new: {cold:.1f} µs a post cold, {warm:.1f} warm, "
        f"{aimed:.1f} for a target"
    )


def time_networks(device):
    rng = np.random.default_rng(0)
    for network in (read_graphs(read_bundle(None).graphs), Lstm(64, 32, 256, 3), Lstm(64, 64, 256, 3)):
        runtime = Runtime(write_graphs(network)["network.onnx"], device)
        vectors = rng.standard_normal((BATCH_POSTS, network.inputs), dtype=np.float32)
        batches = rng.integers(len(vectors), size=(40, STEPS, POSTS))
        times = [seconds(partial(runtime.probabilities, vectors, batches), device) for _ in range(RUNS)]
        cost_us = 1e6 * median(times) / len(batches) / POSTS
        print(f"{network.inputs} in, {network.hidden} hidden: {cost_us:.1f} µs a post")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    data, model, device = arguments.data, arguments.model, arguments.device
    print(f"start: {seconds(partial(started, model, device), device):.2f} s")
    english = read_corpora(data, "unlabelled/en/tweets")
    mixed = read_corpora(data, "sentiment/*/*.test")
    japanese = read_corpora(data, "unlabelled/ja/*")
    for name, posts in (("English", english), ("eighteen languages", mixed), ("Japanese", japanese)):
        time_posts(name, shuffled(posts.filter(fingerprint().is_first_distinct()), 0)["text"], model, device)
    time_networks(device)


if __name__ == "__main__":
    main()
