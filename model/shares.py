"""Shares posts' scores among their words, as Shapley values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .words import TARGET, Words, offsets_of, spans

_CELLS_A_CALL = 2_000_000


def word_shares(
    posts: Words, score: Callable[[Words], NDArray[np.float32]], orders: int
) -> NDArray[np.float32]:
    """For each of `posts.ids`, how far it moves its post's score, on average, as words are put in one by one.

    A post's shares add up to its score. Fixed random orders, each also reversed, keep them repeatable.
    A target is there from the start.
    """
    shares = np.zeros(len(posts.ids), dtype=np.float32)
    for size in np.unique(posts.lengths[posts.lengths > 0]).tolist():
        turns = np.random.default_rng(0).random((orders, size)).argsort(axis=1)
        turns = np.concatenate([turns, size - 1 - turns])
        in_place: NDArray[np.bool_] = turns[:, None, :] <= np.arange(int(size))[:, None]
        starts, step = posts.offsets[:-1][posts.lengths == size], max(1, _CELLS_A_CALL // in_place.size)
        for group in np.split(starts, range(step, len(starts), step)):
            whole = posts.ids[group[:, None] + np.arange(int(size))][:, None, None]
            is_in = in_place | (whole == TARGET)
            ids, offsets = np.broadcast_to(whole, is_in.shape)[is_in], offsets_of(is_in.sum(axis=3).ravel())
            scores = score(Words(ids, offsets, posts.spellings)).reshape(len(group), *turns.shape)
            moves = np.diff(scores, axis=2, prepend=np.float32(0))
            means = np.take_along_axis(moves, turns[None], axis=2).mean(axis=1)
            shares[spans(group, np.full(len(group), size))] = means.ravel()
    return shares
