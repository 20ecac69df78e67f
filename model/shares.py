"""Shares a post's score among its words, as Shapley values."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .words import Words

_ORDERS = 8


def word_shares(post: Words, score: Callable[[Words], NDArray[np.float32]]) -> NDArray[np.float32]:
    """How far each word moves the score, on average, as the words are put in place one by one.

    The shares add up to the post's score. Fixed random orders, each also reversed, keep them repeatable.
    """
    size = len(post.ids)
    turns = np.random.default_rng(0).random((_ORDERS, size)).argsort(axis=1)
    turns = np.concatenate([turns, size - 1 - turns])
    in_place = turns[:, None, :] <= np.arange(size)[:, None]
    offsets = np.concatenate([[0], np.cumsum(in_place.sum(axis=2))])
    scores = score(Words(np.broadcast_to(post.ids, in_place.shape)[in_place], offsets, post.lexicon))
    moves = np.diff(scores.reshape(len(turns), size), axis=1, prepend=np.float32(0))
    return np.take_along_axis(moves, turns, axis=1).mean(axis=0)
