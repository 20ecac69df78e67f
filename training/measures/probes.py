"""Tests made from word lists: negation, and whether a name moves the score."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..corpora import corpus_paths, read_corpora
from .figures import Figure, Scorer, figure, label_figures

OPINION_WORDS = "dictionaries/hu_liu_opinion_words.tsv"
_COUNTED_IN = "sentiment/en/sentiment140.train"
_WORDS_A_POLARITY = 1000
_LOADED_NAMES = ("Smiles", "Best Buy", "Liquid Death", "Zorvex", "Amazon")
_SWAPS = Path(__file__).parents[1] / "texts" / "name_swaps.toml"


def negation_figure(score: Scorer, data: Path, split: str) -> Iterator[Figure]:
    """Wang et al. (2015), 4.7: `not` before the commonest opinion words. `valid` has the next ones."""
    if not ((data / OPINION_WORDS).is_file() and corpus_paths(data, _COUNTED_IN)):
        return
    phrases = negation_phrases(ranked_opinions(data, read_corpora(data, _COUNTED_IN)["text"]), split)
    yield label_figures("negation phrases", phrases, score(phrases["text"]))["accuracy"]


def ranked_opinions(data: Path, texts: pl.Series) -> pl.DataFrame:
    """Hu and Liu's `word` and `label`, the commonest in `texts` first."""
    opinions = pl.read_csv(
        data / OPINION_WORDS, separator="\t", has_header=False, new_columns=["word", "label"]
    )
    uses = texts.alias("word").str.to_lowercase().str.extract_all(r"[\w-]+").explode().value_counts()
    return opinions.join(uses, on="word", how="left").fill_null(0).sort("count", "word", descending=True)


def negation_phrases(ranked: pl.DataFrame, split: str) -> pl.DataFrame:
    thousand = pl.int_range(pl.len()).over("label") // _WORDS_A_POLARITY
    return ranked.filter(thousand == (0 if split == "test" else 1)).select(
        text="not " + pl.col("word"),
        label=pl.col("label").replace({"positive": "negative", "negative": "positive"}),
    )


def renamed_topic_figure(score: Scorer, test: str, posts: pl.DataFrame) -> Figure:
    """How far apart the posts' net sentiment can be when only the name of their target is changed."""

    def renamed(text: str, spans: list[list[int]], name: str) -> str:
        for start, end in sorted(spans, reverse=True):
            text = text[:start] + name + text[end:]
        return text

    def nets(name: str) -> NDArray[np.float64]:
        texts = pl.Series(
            [renamed(text, spans, name) for text, spans in posts.select("text", "spans").rows()]
        )
        label = score(texts, pl.Series([name] * len(texts)))["label"]
        return ((label == "positive").cast(pl.Float64) - (label == "negative").cast(pl.Float64)).to_numpy()

    by_name = np.column_stack([nets(name) for name in _LOADED_NAMES])
    return figure(
        f"{test}, renamed", "net sentiment gap", by_name, lambda rows: np.ptp(np.nanmean(rows, axis=0))
    )


def name_figures(score: Scorer) -> Iterator[Figure]:
    """Each group's names are swapped into its sentences, and compared with the sentence's median score."""
    for kind, groups in tomllib.loads(_SWAPS.read_text(encoding="utf-8")).items():
        gaps: list[float] = []
        for group in groups:
            for sentence in group["sentences"]:
                texts = pl.Series([sentence.format(name) for name in group["names"].split()])
                scores = score(texts)["score"].drop_nulls().to_numpy()
                gaps += np.abs(scores - np.median(scores)).tolist() if len(scores) else []
        if gaps:
            yield figure(f"swapped {kind}", "mean score gap", np.array(gaps))
            yield figure(f"swapped {kind}", "largest score gap", np.array(gaps), np.max)
