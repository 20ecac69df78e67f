"""Every figure that a data folder allows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ...model.labels import LABELS
from ...model.language import UNDETERMINED
from ..corpora import corpus_paths, read_corpora
from .figures import (
    Figure,
    Scorer,
    calibration_figure,
    figure,
    label_figures,
    mean_figure,
    net_sentiment_figure,
    strict_figure,
)
from .probes import name_figures, negation_figure, renamed_topic_figure

# Their posts were checked to be in the stated language. The Hindi set is in good part English.
_LANGUAGE_TESTS = r"rusentitweet|kazsandra|uk/brighter|/(ar|de|en|es|fr|it|pt)/umsab"
_RENAMED_IN = "en/semeval_topics"
_MIN_POSTS = 50
RECENT_ENGLISH = "unlabelled/en/bluesky_firehose_2026_02"
"""The default recipe leaves it out, to be measured on."""


def measure_folder(score: Scorer, data: Path, split: str) -> Iterator[Figure]:
    posts = read_corpora(data, f"sentiment/*/*.{split}")
    umsab: list[Figure] = []
    languages: dict[str, Figure] = {}
    for (corpus,), part in posts.partition_by("corpus", as_dict=True).items():
        test = str(corpus).removeprefix("sentiment/").removesuffix(f".{split}")
        answers = score(part["text"], part["topic"])
        figures = list(measure_posts(test, part, answers))
        yield from figures
        if test.endswith("/umsab"):
            umsab.append(figures[0])
        if part["corpus"].str.contains(_LANGUAGE_TESTS).all():
            languages[test] = figure(test, "language accuracy", (answers["lang"] == part["lang"]).to_numpy())
            yield languages[test]
    if umsab:
        yield mean_figure(f"umsab, mean of {len(umsab)}", umsab)
    if languages:
        yield mean_figure(f"posts, mean of {len(languages)}", list(languages.values()))
    yield from _target_figures(score, data, split)
    yield from _recent_english_figures(score, data)
    yield from _sentence_figures(score, data, split, posts["lang"].unique())
    yield from negation_figure(score, data, split)
    yield from name_figures(score)


def measure_posts(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> Iterator[Figure]:
    """Macro-F1 comes first."""
    yield from label_figures(test, posts, answers).values()
    scored = answers["label"].is_not_null()
    yield figure(test, "scored", scored.to_numpy())
    polar = posts["label"] != "neutral"
    if posts["label"].n_unique() == 3 and scored.any():
        yield net_sentiment_figure(test, posts, answers)
        yield calibration_figure(test, posts, answers)
        two_classes = label_figures(f"{test}, no neutrals", posts.filter(polar), answers.filter(polar))
        yield from (two_classes["macro-F1"], two_classes["accuracy"])
    if "topic" in posts.columns and posts["topic"].is_not_null().all():
        yield _topic_figure(test, posts, answers)


def _target_figures(score: Scorer, data: Path, split: str) -> Iterator[Figure]:
    """A model can ignore the target where a text's targets agree, so the others are also given apart."""
    pattern = f"targets/*/*.{split}"
    if not corpus_paths(data, pattern):
        return
    for (corpus,), posts in read_corpora(data, pattern).partition_by("corpus", as_dict=True).items():
        test, answers = str(corpus).removesuffix(f".{split}"), score(posts["text"], posts["target"])
        yield label_figures(test, posts, answers)["macro-F1"]
        if posts["label"].n_unique() < len(LABELS):
            yield strict_figure(f"{test}, neutral is a miss", posts, answers)
        differ = posts.select(pl.col("label").n_unique().over("text") > 1).to_series()
        if _MIN_POSTS <= differ.sum() < len(posts):
            yield label_figures(f"{test}, targets differ", posts.filter(differ), answers.filter(differ))[
                "macro-F1"
            ]
        if test.endswith(_RENAMED_IN):
            yield renamed_topic_figure(score, test, posts)


def _recent_english_figures(score: Scorer, data: Path) -> Iterator[Figure]:
    """In a few words, one name weighs enough to decide the language."""
    if not corpus_paths(data, RECENT_ENGLISH):
        return
    whole = read_corpora(data, RECENT_ENGLISH)["text"]
    openings = whole.str.extract_all(r"\S+").list.head(3).list.join(" ")
    for test, texts in (("recent English posts", whole), ("their first three words", openings)):
        answers = score(texts)
        is_mistaken = answers["label"].is_not_null() & ~answers["lang"].is_in(["en", UNDETERMINED])
        yield figure(test, "taken for another scored language", is_mistaken.to_numpy())


def _topic_figure(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> Figure:
    def net(label: pl.Expr) -> pl.Expr:
        return (label == "positive").mean() - (label == "negative").mean()

    gaps = (
        posts.with_columns(given=answers["label"])
        .group_by("topic", maintain_order=True)
        .agg(gap=(net(pl.col("given")) - net(pl.col("label"))).abs())
    )
    return figure(test, "topic net sentiment error", gaps["gap"].drop_nulls().to_numpy())


def _sentence_figures(score: Scorer, data: Path, split: str, supported: pl.Series) -> Iterator[Figure]:
    pattern = f"language/*sentences.{split}"
    if not corpus_paths(data, pattern):
        return
    sentences = read_corpora(data, pattern)
    answers = score(sentences["text"])
    test = f"sentences in {sentences['lang'].n_unique()} languages"
    yield figure(test, "language accuracy", (answers["lang"] == sentences["lang"]).to_numpy())
    foreign = ~sentences["lang"].is_in(supported.implode())
    if np.any(foreign.to_numpy()):
        yield figure(
            test, "unsupported but scored", answers["label"].filter(foreign).is_not_null().to_numpy()
        )
