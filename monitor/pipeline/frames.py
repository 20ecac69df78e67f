"""Holds on to a little of many frames without holding on to them all."""

from collections.abc import Callable

import polars as pl

_FOLDED_ROWS = 200_000


def detached(posts: pl.DataFrame) -> pl.DataFrame:
    """A copy to hold on to. Rows that polars takes from a frame keep all of that frame's text in memory."""
    return pl.read_ipc_stream(posts.write_ipc_stream(None).getvalue())


class Fold:
    """Reduces frames as they come, in memory that follows the result and not the input."""

    def __init__(self, reduce: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._reduce = reduce
        self._frames: list[pl.DataFrame] = []
        self._unreduced_rows = 0

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        self._unreduced_rows += len(frame)
        if self._unreduced_rows > max(_FOLDED_ROWS, len(self._frames[0])):
            self.result()

    def result(self) -> pl.DataFrame:
        self._frames, self._unreduced_rows = [self._reduce(pl.concat(self._frames))], 0
        return self._frames[0]
