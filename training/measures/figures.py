"""Figures with their intervals, from a scorer's answers and the true labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.labels import LABELS
from ..corpora import class_numbers

_RESAMPLES = 200
_CONFIDENCE_BINS = 10
_UNSCORED = len(LABELS)


class Scorer(Protocol):
    def __call__(self, texts: pl.Series, targets: pl.Series | None = None, /) -> pl.DataFrame:
        """Answers as `Classifier.score_texts` does."""
        ...


@dataclass(frozen=True)
class Figure:
    """`low` and `high` bound a 95% bootstrap interval."""

    test: str
    measure: str
    size: int
    value: float
    low: float
    high: float


def figure(test: str, measure: str, rows: NDArray[Any], statistic: Callable[[Any], Any] = np.mean) -> Figure:
    rng = np.random.default_rng(0)
    again = [statistic(rows[rng.integers(len(rows), size=len(rows))]) for _ in range(_RESAMPLES)]
    low, high = np.percentile(again, [2.5, 97.5]).tolist()
    return Figure(test, measure, len(rows), float(statistic(rows)), low, high)


def mean_figure(test: str, figures: list[Figure]) -> Figure:
    """The mean of figures from separate samples, whose errors add as squares."""
    value = float(np.mean([each.value for each in figures]))
    margin = float(np.linalg.norm([(each.high - each.low) / 2 for each in figures])) / len(figures)
    return Figure(
        test, figures[0].measure, sum(each.size for each in figures), value, value - margin, value + margin
    )


def label_figures(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> dict[str, Figure]:
    """Only the classes that `posts` has are candidates, and an unscored post is a miss."""
    cells = _cells(posts, answers)
    measures = {"macro-F1": _macro_f1, "macro-recall": _macro_recall, "accuracy": _accuracy}
    return {name: figure(test, name, cells, statistic) for name, statistic in measures.items()}


def strict_figure(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> Figure:
    """Macro-F1 of the labels as served, where an answer of a class that `posts` lacks is a miss."""
    is_possible = pl.col("label").cast(pl.String).is_in(posts["label"].unique().implode())
    return label_figures(test, posts, answers.with_columns(pl.when(is_possible).then("label")))["macro-F1"]


def net_sentiment_figure(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> Figure:
    """The answers' net sentiment less the labels': above zero, the model is too kind."""
    return figure(test, "net sentiment error", _cells(posts, answers), _net_error)


def gain_figure(posts: pl.DataFrame, before: pl.DataFrame, after: pl.DataFrame) -> Figure:
    """The gain in accuracy. Both answers to a post are resampled together, which narrows the interval."""
    both = np.column_stack([_cells(posts, before), _cells(posts, after)])
    return figure("gain", "accuracy", both, lambda rows: _accuracy(rows[:, 1]) - _accuracy(rows[:, 0]))


def calibration_figure(test: str, posts: pl.DataFrame, answers: pl.DataFrame) -> Figure:
    """Over the scored posts: how far the likeliest class's probability is from its share of hits."""
    scored = answers["label"].is_not_null()
    probabilities = answers.filter(scored).select(LABELS).to_numpy()
    hits = probabilities.argmax(axis=1) == class_numbers(posts.filter(scored))
    return figure(
        test, "calibration error", np.column_stack([probabilities.max(axis=1), hits]), _calibration_error
    )


def format_figures(figures: Iterable[Figure]) -> str:
    """A Markdown table, aligned for a terminal."""
    rows = [("test", "measure", "size", "value", "95% interval")]
    for each in figures:
        value, low, high = (
            f"{number:.3f}" if each.measure.endswith(("error", "gap")) else f"{100 * number:.1f}"
            for number in (each.value, each.low, each.high)
        )
        rows.append((each.test, each.measure, f"{each.size:,}", value, f"{low} to {high}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(posts: pl.DataFrame, answers: pl.DataFrame) -> NDArray[np.int64]:
    """Each post's cell in the confusion matrix, which has a last column for the unscored."""
    truth = class_numbers(posts)
    classes = np.unique(truth) if len(np.unique(truth)) > 1 else np.arange(len(LABELS))
    chosen = classes[answers.select(LABELS).fill_null(0).to_numpy()[:, classes].argmax(axis=1)]
    return truth * (_UNSCORED + 1) + np.where(answers["label"].is_null(), _UNSCORED, chosen)


def _net_error(cells: NDArray[np.int64]) -> float:
    truth, given = np.divmod(cells, _UNSCORED + 1)
    is_scored = given != _UNSCORED
    return float((given - truth)[is_scored].sum() / max(is_scored.sum(), 1))


def _tallies(cells: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """For each class that occurs: its hits, its posts, and the posts that were given it."""
    confusion = np.bincount(cells, minlength=len(LABELS) * (_UNSCORED + 1)).reshape(len(LABELS), -1)
    classes = np.flatnonzero(confusion.sum(axis=1))
    return confusion[classes, classes], confusion.sum(axis=1)[classes], confusion.sum(axis=0)[classes]


def _macro_f1(cells: NDArray[np.int64]) -> float:
    hits, true, given = _tallies(cells)
    return float(np.mean(2 * hits / (true + given)))


def _macro_recall(cells: NDArray[np.int64]) -> float:
    hits, true, _ = _tallies(cells)
    return float(np.mean(hits / true))


def _accuracy(cells: NDArray[np.int64]) -> float:
    return float(_tallies(cells)[0].sum() / len(cells))


def _calibration_error(rows: NDArray[np.float64]) -> float:
    confidence, hits = rows.T
    bins = (confidence * _CONFIDENCE_BINS).astype(np.int64).clip(max=_CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - hits)).sum() / len(rows))
