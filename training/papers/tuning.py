"""What training did to the word vectors, and what goes on inside the LSTM: Wang et al., 4.6 and 4.7."""

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from .cells import Peephole
from .methods import Trained
from .study import Measures
from .word_vectors import WordVectors

PHRASES = {"good": "positive", "bad": "negative", "not good": "negative", "not bad": "positive"}
MOVED_MOST = 20

_COMMON_WORDS = 1000
_NEGATIONS = {"not", "no", "never", "cannot", "cant", "dont", "didnt", "doesnt", "isnt", "wasnt", "wont"}


def is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.endswith("n't")


def moved_most(before: WordVectors, after: WordVectors) -> dict[str, float]:
    """Among the commonest words, by cosine distance, as a share of the largest."""
    words = before.words[:_COMMON_WORDS]
    distances = 1 - (before.directions(words) * after.directions(words)).sum(axis=1)
    return {
        words[row]: float(distances[row] / distances.max()) for row in np.argsort(-distances)[:MOVED_MOST]
    }


def commonest_opinions(opinions: pl.DataFrame, table: WordVectors, each: int) -> pl.DataFrame:
    known = opinions.filter(pl.col("word").is_in(table.words))
    return known.filter(pl.int_range(pl.len()).over("label") < each)


def overlap(table: WordVectors, opinions: pl.DataFrame) -> float:
    """The share of opinion words that lie nearer to the centre of the other polarity than to their own."""
    vectors, positive = table.of(opinions["word"]), (opinions["label"] == "positive").to_numpy()
    to_positive, to_negative = (
        np.linalg.norm(vectors - vectors[side].mean(axis=0), axis=1) for side in (positive, ~positive)
    )
    return np.count_nonzero((to_positive < to_negative) != positive) / len(positive)


def tuning_measures(before: WordVectors, after: WordVectors, opinions: pl.DataFrame) -> Measures:
    words = commonest_opinions(opinions, before, _COMMON_WORDS)
    return {
        "opinion words": len(words),
        "overlap before": overlap(before, words),
        "overlap after": overlap(after, words),
        "negations moved": sum(map(is_negation, moved_most(before, after))),
    }


def activations(lstm: Trained, phrase: str) -> dict[str, NDArray[np.float32]]:
    """The `input`, `forget` and `output` gates and the `hidden` output, a row a word."""
    cell = lstm.network.cells[0]
    assert isinstance(cell, Peephole)
    hidden = state = torch.zeros(1, lstm.method.shape.hidden)
    steps: list[torch.Tensor] = []
    for vector in torch.tensor(lstm.table.of(phrase.split())):
        admit, keep, emit, state = cell.gates(cell.project(vector[None]), hidden, state)
        hidden = emit * state
        steps.append(torch.cat([admit, keep, emit, hidden]).detach())
    return dict(zip(("input", "forget", "output", "hidden"), torch.stack(steps, 1).numpy(), strict=True))
