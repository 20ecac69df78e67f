"""The two array operations that let every topic be matched at once."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


class Lists:
    """Numbered lists of integers."""

    def __init__(self, lists: Sequence[Sequence[int]]) -> None:
        self.lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._values = np.fromiter(chain.from_iterable(lists), np.int64)

    def expand(self, numbers: Integers) -> tuple[Integers, Integers]:
        """Every value of the lists with these numbers, each beside its list's place in `numbers`."""
        lengths = self.lengths[numbers]
        owners = np.repeat(np.arange(len(numbers)), lengths)
        skips = self._starts[numbers] - (np.cumsum(lengths) - lengths)
        return owners, self._values[skips[owners] + np.arange(len(owners))]


def any_between(ordered: Integers, lowest: Integers, highest: Integers) -> NDArray[np.bool_]:
    """For each range, both ends included, whether `ordered` has a value in it."""
    return np.append(ordered, np.iinfo(np.int64).max)[np.searchsorted(ordered, lowest)] <= highest
