"""The one pass over the text: a batch of posts becomes numbered words, and all else works on the numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

NO_WORD = -1
LINK = r"(?i:https?://|www\.)\S+|(?:[a-zA-Z0-9-]+\.)+[a-z]{2,6}/\S+"
# Scraped posts often have a link run into the word before it.
_APART = {opening: f" {opening}" for opening in ("http://", "https://", "pic.twitter.com/")}
# `\w` without the scripts that have no spaces. It is spelled in few ranges, because polars builds the
# automaton again for each batch, at a cost that follows their number.
_LETTERS = (
    r"[[\w&&[\x00-\u06ff\u2100-\u24ff\ufb00-\ufdff\ufe70-\uff5a]][\u0700-\u1fff--\p{P}]"
    r"\u3131-\u318e\uac00-\ud7ff\U0001d400-\U0001d7ff]+"
)
_HANDLE_WITH_SERVER = r"@[a-zA-Z0-9_]+(?:(?:[@.][a-zA-Z0-9-]+)+\.[a-z]+|\.(?:com|net|org))(?-u:\b)"
_WORD = "|".join(
    [
        LINK,
        _HANDLE_WITH_SERVER,
        r"&lt;/?3+|&(?:amp|lt|gt|quot|apos|#[0-9]+);",
        r"[:;=]['-]?(?:[()\[\]/\\|*]+|[DPpOo3]+(?-u:\b))|</?3+",
        rf"[#@]?{_LETTERS}(?:['’ʼ\u00ad\u2060]{_LETTERS})*",
        r"[!?]+|\.+|\(+|\)+",
        r"[^\s\x00-\x1f\x7f\p{Cf}\p{Co}\ufe00-\ufe0f\u20e3]",
    ]
)


@dataclass(frozen=True)
class Words:
    """Post `i` is `ids[offsets[i]:offsets[i + 1]]`. An id is a place in `spellings`, the words as typed."""

    ids: NDArray[np.int64]
    offsets: NDArray[np.int64]
    spellings: pl.Series

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def running(self) -> pl.Series:
        """The spelling of each of `ids`."""
        return self.spellings.gather(self.ids)

    def take(self, rows: NDArray[np.int64]) -> "Words":
        """These posts, given in order, with no spelling that they do not use."""
        if len(rows) == len(self):
            return self
        lengths = self.lengths[rows]
        return _numbered(self.spellings, self.ids[spans(self.offsets[rows], lengths)], lengths)

    def heads(self, lengths: NDArray[np.int64]) -> "Words":
        return _numbered(self.spellings, self.ids[spans(self.offsets[:-1], lengths)], lengths)


def split_words(texts: pl.Series) -> Words:
    words = texts.str.replace_many(_APART).str.extract_all(_WORD)
    running = words.explode().drop_nulls()
    lengths = words.list.len().fill_null(0).to_numpy()
    return _numbered(running, _places_of_equals(running.hash().to_numpy()), lengths)


def spans(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every position of every span, in order."""
    offsets = _offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(int(offsets[-1]))


def _numbered(words: pl.Series, places: NDArray[np.int64], lengths: NDArray[np.integer]) -> Words:
    is_used = np.zeros(len(words), dtype=np.bool_)
    is_used[places] = True
    used = np.flatnonzero(is_used)
    ids = np.empty(len(words), dtype=np.int64)
    ids[used] = np.arange(len(used))
    return Words(ids.take(places), _offsets(lengths), words.gather(used))


def _places_of_equals(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    """For each hash, one place that it shares with its equals. A third of the cost of `np.unique`.

    Each writes its place into a slot and reads the slot back. Those that lost theirs to another try again.
    """
    bits = len(hashes).bit_length()
    slots, table = (hashes & np.uint64((1 << bits) - 1)).view(np.int64), np.empty(1 << bits, dtype=np.int32)
    table[slots] = np.arange(len(hashes), dtype=np.int32)
    places = table.take(slots).astype(np.int64)
    lost = np.flatnonzero(hashes.take(places) != hashes)
    if len(lost):
        places[lost] = lost[_places_of_equals(hashes[lost])]
    return places


def _offsets(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
