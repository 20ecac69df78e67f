"""The one pass over the text: a batch of posts becomes numbered words, and all else works on the numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

NO_WORD = -1
TARGET = -2
"""The id of the blank that the network reads where a target stood."""
LINK = r"(?i:https?://|www\.)\S+|(?:[a-zA-Z0-9-]+\.)+[a-z]{2,6}/\S+"
UNSPACED = r"[\u0e01-\u0e3a\u0e40-\u0e4e\u3005\u3041-\u30fa\u30fc\u4e00-\u9fff\uff66-\uff9f]"
"""The letters of Thai, Japanese and Chinese. They are written without spaces, so each counts as a word."""
SHORT_CODE = r":(?:[a-z][a-z0-9_-]+|[+-]1|100):"
"""An emoji by its name, as Slack and Mastodon have it."""

# Format characters, variation selectors and skin tones.
_INVISIBLE = (
    r"[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    r"\U0001f3fb-\U0001f3ff\U000e0000-\U000e01ef]"
)
# Scraped posts often have a link run into the word before it.
_LINK_OPENINGS = ("http://", "https://", "pic.twitter.com/")
_WHOLE_OPENINGS = ("http://pic.twitter.com/", "https://pic.twitter.com/", *_LINK_OPENINGS)
# `\w` is spelled in few ranges, because the cost of building the regex's automaton follows their number.
_FORMAT_2_LETTER = (
    r"[[\w&&[\x00-\u06ff\u2100-\u24ff\ufb00-\ufdff\ufe70-\uff5a]][\u0700-\u1fff--\p{P}]"
    r"\u3131-\u318e\uac00-\ud7ff\U0001d400-\U0001d7ff]"
)
_LETTER = rf"[{_FORMAT_2_LETTER}\ua730\ua731\ua7af\U0001f130-\U0001f169--[\u0e00-\u0e7f]]"
_MARK_ON_UNSPACED = r"[\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u3099\u309a\uff9e\uff9f]"


def _word_pattern(*words: str) -> str:
    return "|".join(
        [
            LINK,
            r"@[a-zA-Z0-9_]+(?:(?:[@.][a-zA-Z0-9-]+)+\.[a-z]+|\.(?:com|net|org))(?-u:\b)",  # With a server.
            r"&lt;/?3+|&(?:amp|lt|gt|quot|apos|#[0-9]+);",
            *words,
            r"[:;=]['-]?(?:[()\[\]/\\|*]+|[DPpOo3]+(?-u:\b))|</?3+",
            r"[!?]+|\.+|\(+|\)+",
            r"[^\s\x00-\x1f\x7f\p{Cf}\p{Co}\ufe00-\ufe0f\u20e3]",
        ]
    )


_WORD = _word_pattern(
    SHORT_CODE, rf"[#@]?{_LETTER}+(?:(?:['’ʼ]|\*+){_LETTER}+)*", f"{UNSPACED}{_MARK_ON_UNSPACED}*"
)
_FORMAT_2_WORD = _word_pattern(rf"[#@]?{_FORMAT_2_LETTER}+(?:['’ʼ\u00ad\u2060]{_FORMAT_2_LETTER}+)*")


@dataclass(frozen=True)
class Words:
    """Post `i` is `ids[offsets[i]:offsets[i + 1]]`. An id is an index in `spellings`, the words as typed."""

    ids: NDArray[np.int64]
    offsets: NDArray[np.int64]
    spellings: pl.Series
    texts: pl.Series | None = None
    """What was split, as long as the posts are whole."""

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
        taken = _numbered(self.spellings, self.ids[spans(self.offsets[rows], lengths)], lengths)
        return taken if self.texts is None else replace(taken, texts=self.texts.gather(rows))

    def keeping(self, kept: NDArray[np.bool_]) -> "Words":
        """The same posts, with only those of `ids` that are `kept`."""
        dropped_before = np.flatnonzero(~kept).searchsorted(self.offsets)
        return Words(self.ids[kept], self.offsets - dropped_before, self.spellings)


@dataclass(frozen=True)
class Targets:
    """Questions about posts. Question `i` is about post `rows[i]`; rows ascend, and may repeat.

    Its target is the words at `positions[offsets[i]:offsets[i + 1]]`, counted from that post's first word.
    With none, it asks for the post's tone.
    """

    rows: NDArray[np.int64]
    positions: NDArray[np.int64]
    offsets: NDArray[np.int64]

    @classmethod
    def tones(cls, rows: NDArray[np.int64]) -> "Targets":
        return cls(rows, np.zeros(0, dtype=np.int64), np.zeros(len(rows) + 1, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.rows)


def split_words(texts: pl.Series) -> Words:
    visible = texts.str.replace_all(_INVISIBLE, "")
    return _split(texts, visible.str.replace_many(_spaced(_WHOLE_OPENINGS), leftmost=True), _WORD)


def split_as_format_2(texts: pl.Series) -> Words:
    """The words that a bundle of format 2 was trained on."""
    return _split(texts, texts.str.replace_many(_spaced(_LINK_OPENINGS)), _FORMAT_2_WORD)


def locate(text: str, words: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Where each of a text's words starts and ends in it, with any invisible characters inside."""
    end = 0
    for word in words:
        start = text.find(word[0], end)
        end = start + len(word)
        if text[start:end] != word:
            end = start
            for character in word:
                end = text.index(character, end) + 1
        yield start, end


def find_all(texts: pl.Series, pattern: str) -> pl.Series:
    """`str.extract_all`, but quicker by some milliseconds a call.

    Given one pattern, polars builds its automaton anew. Given a column of them, it keeps what it has built.
    """
    return texts.str.extract_all(pl.Series([pattern]).gather(np.zeros(len(texts), dtype=np.uint32)))


def number_words(running: pl.Series, lengths: NDArray[np.integer]) -> Words:
    """Posts of `lengths` words, from all their words in order."""
    return _numbered(running, _indexes_of_equals(running.hash().to_numpy()), lengths)


def spans(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every position of every span, in order."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(int(offsets[-1]))


def offsets_of(lengths: NDArray[np.integer] | NDArray[np.bool_]) -> NDArray[np.int64]:
    """Where each span starts when they are laid end to end, and then where the last ends."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _spaced(openings: Iterable[str]) -> dict[str, str]:
    return {opening: f" {opening}" for opening in openings}


def _split(texts: pl.Series, prepared: pl.Series, pattern: str) -> Words:
    words = find_all(prepared, pattern)
    lengths = words.list.len().fill_null(0).to_numpy()
    return replace(number_words(words.explode().drop_nulls(), lengths), texts=texts)


def _numbered(words: pl.Series, indexes: NDArray[np.int64], lengths: NDArray[np.integer]) -> Words:
    is_used = np.zeros(len(words), dtype=np.bool_)
    is_used[indexes] = True
    used = np.flatnonzero(is_used)
    ids = np.empty(len(words), dtype=np.int64)
    ids[used] = np.arange(len(used))
    return Words(ids.take(indexes), offsets_of(lengths), words.gather(used))


def _indexes_of_equals(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    """For each hash, one index that it shares with its equals. A third of the cost of `np.unique`.

    Each writes its index into a slot and reads the slot back. Those that lost theirs to another try again.
    """
    bits = (len(hashes) // 2).bit_length()  # Most words repeat, and a small table stays in the cache.
    slots, table = (hashes & np.uint64((1 << bits) - 1)).view(np.int64), np.empty(1 << bits, dtype=np.int32)
    table[slots] = np.arange(len(hashes), dtype=np.int32)
    indexes = table.take(slots).astype(np.int64)
    lost = np.flatnonzero(hashes.take(indexes) != hashes)
    if len(lost):
        indexes[lost] = lost[_indexes_of_equals(hashes[lost])]
    return indexes
