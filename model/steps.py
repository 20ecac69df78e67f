"""Lays posts out for the network: a step a row, a post a column, in batches of like length."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .words import NO_WORD, Words

# A step costs about as much in overhead as this many posts do in arithmetic.
_STEP_OVERHEAD_POSTS = 24


def like_lengths(lengths: NDArray[np.int64], max_cells: int) -> Iterator[NDArray[np.int64]]:
    """The rows that have words, in batches that end where padding would cost more than a new batch."""
    order = np.argsort(-lengths.astype(np.int16), kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        steps = int(lengths[order[0]])
        padding = np.cumsum(steps - lengths[order[: max(max_cells // steps, 1)]])
        size = np.searchsorted(padding, steps * _STEP_OVERHEAD_POSTS, side="right")
        yield order[:size]
        order = order[size:]


def lay_out(
    words: Words, rows: NDArray[np.int64], lengths: NDArray[np.int64], *, backward: bool = False
) -> NDArray[np.int64]:
    """The first `lengths` word ids of each of `rows`, padded at the start with `NO_WORD`."""
    steps_left = np.arange(int(lengths.max()) - 1, -1, -1)[:, None]
    starts = words.offsets[rows]
    positions = starts + steps_left if backward else starts + lengths - 1 - steps_left
    return np.where(steps_left < lengths, words.ids.take(positions, mode="clip"), np.int64(NO_WORD))
