"""Lays posts out for the network: a step a row, a post a column, in batches of like length."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .words import NO_WORD, Words


def like_lengths(lengths: NDArray[np.int64], max_cells: int, step_posts: int) -> Iterator[NDArray[np.int64]]:
    """The rows that have words, in batches that end where padding would cost more than a new batch.

    A step costs as much in overhead as `step_posts` posts do in arithmetic.
    """
    order = np.argsort(-lengths.astype(np.int16), kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        steps = int(lengths[order[0]])
        padding = np.cumsum(steps - lengths[order[: max(max_cells // steps, 1)]])
        size = np.searchsorted(padding, steps * step_posts, side="right")
        yield order[:size]
        order = order[size:]


def lay_out(words: Words, rows: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The first `lengths` word ids of each of `rows`, padded at the start with `NO_WORD`."""
    starts = words.offsets[rows]
    positions = starts + lengths + np.arange(-int(lengths.max()), 0)[:, None]
    ids = words.ids.take(positions, mode="clip")
    ids[positions < starts] = NO_WORD
    return ids
