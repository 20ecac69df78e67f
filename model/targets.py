"""Finds a named target in a post, and blanks a target out, so that the network never reads its name."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .normalisation import clean
from .words import TARGET, Targets, Words, offsets_of, spans, split_words

# A possessive or a Turkish case; or the ending of a word in Cyrillic letters, or a Korean particle.
_ENDING = r"^(?:'\w*|[\p{Cyrillic}\p{Hangul}]{0,4})$"
# A sigil, a French or Italian article, and accents.
_NOT_THE_NAME = r"^(?:[#@]|(?:[ld]|qu|un|(?:de|da|ne|su|a)ll)')\b|[\u0300-\u036f]"
# The vowel that a Russian name drops before an ending: `Почта`, `Почту`.
_DROPPED_VOWEL = r"(\p{Cyrillic}{4})[аяоеиь]$"
# A shorter name is part of too many handles by chance.
_MIN_LETTERS_INSIDE_A_HANDLE = 4


def find_targets(words: Words, names: pl.Series) -> Targets:
    """A question a post, whose target is every mention of the post's entry in `names`.

    Case, accents and endings do not matter. A hashtag of the name is a mention, and so is a handle with the
    name in it.
    """
    named = split_words(names)
    keys, name_keys = _keys(words.spellings), _keys(named.spellings)
    rows = np.flatnonzero(named.lengths)
    owners = np.repeat(rows, words.lengths[rows])
    at = spans(words.offsets[rows], words.lengths[rows])
    is_mention = np.zeros(len(words.ids), dtype=np.bool_)

    is_tag = words.spellings.str.contains("^[#@].").to_numpy()[words.ids[at]]
    squashed = _keys(names.str.replace_all(r"[\W_]", "")).gather(owners[is_tag])
    tag_ids = words.ids[at[is_tag]]
    tags = keys.gather(tag_ids).str.replace_all("_", "")
    may_be_inside = words.spellings.gather(tag_ids).str.starts_with("@") & (
        squashed.str.len_chars() >= _MIN_LETTERS_INSIDE_A_HANDLE
    )
    is_inside = pl.select(pl.lit(tags).str.contains(pl.lit(squashed), literal=True)).to_series()
    is_mention[at[is_tag]] = (tags == squashed) | (may_be_inside & is_inside)

    stems, rank = name_keys.str.replace(_DROPPED_VOWEL, "$1"), 0
    while len(at):  # `at` holds where the name's first `rank` words stand.
        fits = at + rank < words.offsets[owners + 1]
        at, owners = at[fits], owners[fits]
        word, stem = keys.gather(words.ids[at + rank]), stems.gather(named.ids[named.offsets[owners] + rank])
        alike = pl.select(pl.lit(word).str.starts_with(pl.lit(stem))).to_series().arg_true()
        same = alike.filter(word.gather(alike).str.strip_prefix(stem.gather(alike)).str.contains(_ENDING))
        at, owners, rank = at[same.to_numpy()], owners[same.to_numpy()], rank + 1
        is_whole = named.lengths[owners] == rank
        is_mention[at[is_whole, None] + np.arange(rank)] = True
        at, owners = at[~is_whole], owners[~is_whole]

    offsets = offsets_of(is_mention)[words.offsets]
    positions = np.flatnonzero(is_mention) - np.repeat(words.offsets[:-1], np.diff(offsets))
    return Targets(np.arange(len(words)), positions, offsets)


def blanked(words: Words, targets: Targets, max_words: int) -> tuple[Words, NDArray[np.bool_]]:
    """For each question, its post with one `TARGET` for each mention, however many words that has.

    Only `max_words` will be read, so a longer post loses as much of its start as puts the first mention in
    the middle of those. Also says, of the questions' posts laid end to end, which words are kept.
    """
    lengths = words.lengths[targets.rows]
    ids, offsets = words.ids[spans(words.offsets[targets.rows], lengths)], offsets_of(lengths)
    at = targets.positions + np.repeat(offsets[:-1], np.diff(targets.offsets))
    ids[at] = TARGET
    kept = np.ones(len(ids), dtype=np.bool_)
    kept[at] = (targets.positions == 0) | (ids[at - 1] != TARGET)
    long = np.flatnonzero((lengths > max_words) & (np.diff(targets.offsets) > 0))
    unread = (targets.positions[targets.offsets[long]] - max_words // 2).clip(0, lengths[long] - max_words)
    kept[spans(offsets[long], unread)] = False
    return Words(ids, offsets, words.spellings).keeping(kept), kept


def _keys(spellings: pl.Series) -> pl.Series:
    return clean(spellings).str.normalize("NFD").str.replace_all(_NOT_THE_NAME, "")
