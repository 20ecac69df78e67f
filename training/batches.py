"""Batches of like length, which waste no work on padding."""

import numpy as np
from numpy.typing import NDArray

_BATCHES_SORTED_TOGETHER = 50


def shuffled_batches(
    rows: NDArray[np.int64], lengths: NDArray[np.int64], size: int, rng: np.random.Generator
) -> list[NDArray[np.int64]]:
    """`rows` in random batches. `lengths` is indexed by row."""
    batches: list[NDArray[np.int64]] = []
    for pool in _cut(rng.permutation(rows), size * _BATCHES_SORTED_TOGETHER):
        batches += sorted_batches(pool, lengths, size)
    return [batches[index] for index in rng.permutation(len(batches))]


def sorted_batches(rows: NDArray[np.int64], lengths: NDArray[np.int64], size: int) -> list[NDArray[np.int64]]:
    return _cut(rows[np.argsort(lengths[rows], kind="stable")], size)


def _cut(rows: NDArray[np.int64], size: int) -> list[NDArray[np.int64]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
