"""VADER and fastText on the tests that `moodwire evaluate --data` runs.

pip install vaderSentiment fasttext-numpy2
python benchmarks/model_peers.py DATA lid.176.ftz
"""

import argparse
import tempfile
from pathlib import Path

import fasttext
import numpy as np
import polars as pl
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.model.labels import LABELS
from moodwire.training.corpora import read_corpora, shuffled
from moodwire.training.measures.figures import format_figures
from moodwire.training.measures.suite import measure_folder

VADER_NEUTRAL = 0.05


def answers(probabilities, langs):
    frame = pl.DataFrame(np.asarray(probabilities), schema=LABELS, orient="row")
    labels = pl.Series([LABELS[best] for best in np.argmax(probabilities, axis=1)])
    return frame.with_columns(
        lang=pl.Series(langs), label=labels, score=pl.col("positive") - pl.col("negative")
    )


def vader():
    """Its authors' thresholds, as numbers whose largest is the label. They are not probabilities."""
    analyzer = SentimentIntensityAnalyzer()

    def score(texts, targets=None):
        compounds = [analyzer.polarity_scores(text)["compound"] for text in texts]
        return answers([(-each, VADER_NEUTRAL, each) for each in compounds], ["en"] * len(texts))

    return score


def fast_text(data, lid_path):
    """One model with word pairs for all languages, on every three-class training set."""

    def plain(texts):
        spaced = (
            texts.str.to_lowercase().str.replace_all(r"http\S+", "http").str.replace_all(r"([^\w\s])", " $1 ")
        )
        return spaced.str.replace_all(r"\s+", " ")

    posts = read_corpora(data, "sentiment/*/*.train").filter(pl.col("label").n_unique().over("corpus") == 3)
    posts = shuffled(posts, 0)
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder) / "train.txt"
        lines.write_text(
            "\n".join("__label__" + posts["label"] + " " + plain(posts["text"])), encoding="utf-8"
        )
        model = fasttext.train_supervised(
            str(lines), dim=16, wordNgrams=2, bucket=1_000_000, thread=1, verbose=0
        )
    lid = fasttext.load_model(str(lid_path))

    def score(texts, targets=None):
        named = (
            dict(zip(*pair, strict=True))
            for pair in zip(*model.predict(plain(texts).to_list(), k=3), strict=True)
        )
        found = lid.predict(texts.str.replace_all(r"http\S+|@\w+|\s+", " ").to_list())[0]
        langs = [names[0].removeprefix("__label__") for names in found]
        return answers([[each[f"__label__{label}"] for label in LABELS] for each in named], langs)

    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("lid", type=Path, help="fastText's language model")
    arguments = parser.parse_args()
    for name, score in (("VADER", vader()), ("fastText", fast_text(arguments.data, arguments.lid))):
        figures = measure_folder(score, arguments.data, "test")
        # Neither peer leaves a post unscored, and VADER names no language and gives no probabilities.
        skipped = ("scored", "gap", "language accuracy", "calibration error")[: 4 if name == "VADER" else 2]
        print(name, format_figures(each for each in figures if not each.measure.endswith(skipped)), sep="\n")


if __name__ == "__main__":
    main()
