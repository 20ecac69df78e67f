"""Naive Bayes, MaxEnt and an SVM on unigrams and bigrams, as in Go et al. (2009), from scikit-learn."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl
import sklearn

from .study import Margins
from .word_vectors import PlainText

_library: Any = sklearn  # It loads its parts as they are named.


def baselines(posts: pl.DataFrame, choosing: pl.DataFrame) -> Iterator[tuple[str, Margins]]:
    """Each with the setting that does best on `choosing`. They read the words that the networks read."""
    grams = _library.feature_extraction.text.CountVectorizer(analyzer=_grams, binary=True)
    features, positive = grams.fit_transform(_words(posts["text"])), posts["label"] == "positive"
    held_out = grams.transform(_words(choosing["text"])), choosing["label"] == "positive"
    max_ent = {"solver": "liblinear", "dual": True, "random_state": 0}
    candidates = {
        "SVM": [_library.svm.LinearSVC(C=c, dual=True, random_state=0) for c in (0.01, 0.03, 0.1)],
        "MNB": [_library.naive_bayes.MultinomialNB(alpha=alpha) for alpha in (0.3, 1.0)],
        "MaxEnt": [_library.linear_model.LogisticRegression(C=c, **max_ent) for c in (0.1, 0.3, 1.0)],
    }
    for name, models in candidates.items():
        best = max((model.fit(features, positive) for model in models), key=lambda one: one.score(*held_out))
        yield name, lambda texts, best=best: best.predict(grams.transform(_words(texts))) - 0.5


def _words(texts: pl.Series) -> Iterator[list[str]]:
    return PlainText.of(texts, "social").posts()


def _grams(words: list[str]) -> list[str]:
    return words + list(map(" ".join, pairwise(words)))
