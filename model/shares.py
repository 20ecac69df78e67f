"""Shares posts' scores among their words, as Shapley values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .words import TARGET, Words, offsets_of, spans

_CELLS_A_CALL = 2_000_000


@dataclass(frozen=True)
class _Group:
    """Posts of one length. `turns` has a row for each order, which says when each word is put in."""

    starts: NDArray[np.int64]
    turns: NDArray[np.int64]

    @property
    def cells(self) -> int:
        return len(self.starts) * self.turns.size * self.turns.shape[1]

    def parts(self, ids: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The ids and lengths of what stands of each post, in each order, after each turn."""
        places = np.arange(int(self.turns.shape[1]))
        whole = ids[self.starts[:, None] + places][:, None, None]
        is_in = (self.turns[:, None, :] <= places[:, None]) | (whole == TARGET)
        return np.broadcast_to(whole, is_in.shape)[is_in], is_in.sum(axis=3).ravel()

    def shares(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """From the scores of its `parts`, a row for each post."""
        moves = np.diff(scores.reshape(-1, *self.turns.shape), axis=2, prepend=np.float32(0))
        return np.take_along_axis(moves, self.turns[None], axis=2).mean(axis=1)


def word_shares(
    posts: Words, score: Callable[[Words], NDArray[np.float32]], orders: int
) -> NDArray[np.float32]:
    """For each of `posts.ids`, how far it moves its post's score, on average, as words are put in one by one.

    A post's shares add up to its score. Fixed random orders, each also reversed, keep them repeatable.
    A target is there from the start.
    """
    shares = np.zeros(len(posts.ids), dtype=np.float32)
    for groups in _calls(posts, orders):
        ids, lengths = zip(*(group.parts(posts.ids) for group in groups), strict=True)
        scores = score(Words(np.concatenate(ids), offsets_of(np.concatenate(lengths)), posts.spellings))
        for group, own in zip(groups, np.split(scores, np.cumsum(list(map(len, lengths)))), strict=False):
            sizes = np.full(len(group.starts), group.turns.shape[1])
            shares[spans(group.starts, sizes)] = group.shares(own).ravel()
    return shares


def _calls(posts: Words, orders: int) -> Iterator[list[_Group]]:
    """The groups to score together: each call has a fixed cost, and a large one takes much memory."""
    groups, cells = list[_Group](), 0
    for size in sorted(set(posts.lengths.tolist()) - {0}):
        turns = np.random.default_rng(0).random((orders, size)).argsort(axis=1)
        turns = np.concatenate([turns, size - 1 - turns])
        starts, step = posts.offsets[:-1][posts.lengths == size], max(1, _CELLS_A_CALL // turns.size // size)
        for first in range(0, len(starts), step):
            group = _Group(starts[first : first + step], turns)
            if groups and cells + group.cells > _CELLS_A_CALL:
                yield groups
                groups, cells = [], 0
            groups.append(group)
            cells += group.cells
    if groups:
        yield groups
