"""A stream repeats its words, so what depends on a word alone is computed once and kept."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .words import NO_WORD

_SLOTS_A_WORD = 8
_AGING_PART = 4  # The oldest quarter of the rows.


class WordCache:
    """Keeps the rows that `compute` gave for the latest `size` new words, a power of two. Thread-safe."""

    def __init__(self, compute: Callable[[pl.Series], tuple[NDArray[Any], ...]], size: int = 1 << 19) -> None:
        self._compute, self._size = compute, size
        # A ring of rows, which cost no memory until they are written, and then the zeros of `NO_WORD`.
        self._hashes, *self._tables = (
            np.zeros((size + 1, *rows.shape[1:]), dtype=rows.dtype)
            for rows in (np.zeros(0, dtype=np.uint64), *compute(pl.Series(dtype=pl.String)))
        )
        self._next_row = 0
        # Where a hash's row last was. A word whose slot or row another has taken is computed again.
        self._rows = np.zeros(size * _SLOTS_A_WORD, dtype=np.int32)
        self._lock = threading.Lock()

    def tables(self, spellings: pl.Series) -> list[NDArray[Any]]:
        """Arrays with a row for each of `spellings`, and a last one of zeros, which `NO_WORD` indexes."""
        hashes = spellings.hash().to_numpy()
        slots = (hashes & np.uint64(len(self._rows) - 1)).view(np.int64)
        with self._lock:
            rows = self._rows.take(slots).astype(np.int64)
            is_known = self._hashes.take(rows) == hashes
            is_aging = (rows - self._next_row) & (self._size - 1) < self._size // _AGING_PART
            tables = [table.take(np.append(rows, NO_WORD), axis=0) for table in self._tables]
        # A word that is still in use gets a fresh row before its own is overwritten: a second chance.
        aging, new = np.flatnonzero(is_known & is_aging), np.flatnonzero(~is_known)
        if len(aging):
            self._keep(slots[aging], (hashes[aging], *(table.take(aging, axis=0) for table in tables)))
        if len(new):
            words = spellings.gather(new)
            order = _alphabetical(words)
            new, computed = new[order], self._compute(words.gather(order))
            for table, values in zip(tables, computed, strict=True):
                _as_items(table).put(new, _as_items(values))
            self._keep(slots[new], (hashes[new], *computed))
        return tables

    def _keep(self, slots: NDArray[np.int64], columns: tuple[NDArray[Any], ...]) -> None:
        count = min(len(slots), self._size)
        with self._lock:
            start = self._next_row if self._next_row + count <= self._size else 0
            self._next_row = start + count
            self._rows[slots[:count]] = np.arange(start, start + count)
            for table, values in zip((self._hashes, *self._tables), columns, strict=True):
                table[start : start + count] = values[:count]


def _as_items(table: NDArray[Any]) -> NDArray[np.void]:
    """A view with each row as one item, which numpy copies three times as fast."""
    return np.frombuffer(table, f"V{table[0].nbytes}")


def _alphabetical(words: pl.Series) -> NDArray[np.int64]:
    """The order of their first eight bytes. In it a tokenizer's trie stays in the CPU's cache."""
    heads = (words + "\0" * 8).cast(pl.Binary).bin.head(8)
    return heads.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy().argsort()
