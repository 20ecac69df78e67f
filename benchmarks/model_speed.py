"""The classifier's CPU time on real posts, and its network's beside others of the same kind.

python benchmarks/model_speed.py DATA [--device cuda]
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from moodwire.model import Classifier
from moodwire.model.bundle import read_bundle
from moodwire.model.runtime import Runtime
from moodwire.model.words import WordSplitter
from moodwire.training.corpora import read_corpora, shuffled

BATCH_POSTS = 4096
RUNS = 5
STEPS, POSTS = 17, 384


def seconds(work, device):
    clock = time.perf_counter if device == "cuda" else time.process_time
    start = clock()
    work()
    return clock() - start


def time_posts(name, texts, device):
    def run():
        classifier, splitter = Classifier(device=device), WordSplitter()
        batches = [splitter.split(texts.slice(at, BATCH_POSTS)) for at in range(0, len(texts), BATCH_POSTS)]
        return [seconds(lambda: list(map(classifier.score_words, batches)), device) for _ in ("cold", "warm")]

    cold, warm = (
        1e6 * median(times) / len(texts) for times in zip(*(run() for _ in range(RUNS)), strict=True)
    )
    words = WordSplitter().split(texts)
    print(
        f"{name}: {len(texts):,} posts of {words.lengths.mean():.1f} words, "
        f"{words.lexicon.size / len(texts):.1f} of them new: {cold:.1f} µs a post cold, {warm:.1f} warm"
    )


def time_networks(device):
    from moodwire.export.graph import read_graph, write_graph
    from moodwire.export.parity import check_parity
    from moodwire.model.networks.bilstm import BiLstm

    graph = read_bundle(None).graph
    shipped = read_graph(graph)
    print(f"largest gap between torch and ONNX Runtime: {check_parity(shipped, graph, device):.1g}")
    for network in (shipped, BiLstm(64, 32, 3), BiLstm(64, 64, 3)):
        inputs, runtime = network.lstm.input_size, Runtime(write_graph(network), device)
        vectors = np.random.default_rng(0).standard_normal((STEPS, POSTS, inputs), dtype=np.float32)
        times = [seconds(lambda r=runtime, v=vectors: r.probabilities(v, v), device) for _ in range(200)]
        print(
            f"{inputs} in, 2 × {network.lstm.hidden_size} hidden: {1e6 * median(times) / POSTS:.1f} µs a post"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    data, device = arguments.data, arguments.device
    print(f"start: {seconds(lambda: Classifier(device=device), device):.2f} s")
    english = read_corpora(data, "unlabelled/en/tweets")
    mixed = read_corpora(data, "sentiment/*/*.test")
    for name, posts in (("English", english), ("twelve languages", mixed)):
        time_posts(name, shuffled(posts.filter(pl.col("text").is_first_distinct()), 0)["text"], device)
    time_networks(device)


if __name__ == "__main__":
    main()
