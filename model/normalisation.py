"""Folds the many ways of typing a word into one. Training and serving both read words through this."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from .words import LINK

LINK_WORD = "http"
MENTION_WORD = "@user"

_WHOLE_LINK = rf"^(?:{LINK})"
_MENTION = re.compile("@.*")
_HASHTAG = re.compile("#.+")
_ARABIC_VOWEL_MARKS_AND_TATWEEL = [*map(chr, range(0x64B, 0x653)), "\u0640"]
_SPELLINGS = {
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&apos;": "'",
    "’": "'",
    "ʼ": "'",
    "ё": "е",
    ":-": ":",
    ";-": ";",
    "#": "# ",
    "_": " ",
    **dict.fromkeys(_ARABIC_VOWEL_MARKS_AND_TATWEEL, ""),
}
_NEWLINE = ord("\n")
_OFTEN_DOUBLED = np.array([ord(character) for character in "ekols0()!?."])


def normalise(words: pl.Series) -> str:
    """The words, each on a line of its own. A hashtag becomes `#` and its words, with spaces between."""
    # Most steps run once over all the lines, which costs far less than once a word.
    lines = "\n".join([*words.str.replace(_WHOLE_LINK, LINK_WORD).to_list(), ""])
    lines = _HASHTAG.sub(_spaced_at_capitals, _MENTION.sub(MENTION_WORD, lines))
    lines = pl.Series([lines]).str.normalize("NFKC").item().lower()
    for typed, folded in _SPELLINGS.items():
        lines = lines.replace(typed, folded)
    return _unstretched(lines)


def _spaced_at_capitals(hashtag: re.Match[str]) -> str:
    tag = hashtag[0]
    if tag.islower():
        return tag
    return "#" + "".join(
        f" {this}" if this.isupper() and last.islower() else this for last, this in pairwise(tag)
    )


def _unstretched(text: str) -> str:
    """Cuts a run of three or more to one, or to two where that may be meant: `good`, `))`."""
    characters = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
    repeats = characters[1:] == characters[:-1]
    thirds = np.flatnonzero(repeats[1:] & repeats[:-1] & (characters[2:] != _NEWLINE)) + 2
    kept = np.ones(len(characters), dtype=np.bool_)
    kept[thirds] = False
    kept[thirds[~np.isin(characters[thirds], _OFTEN_DOUBLED)] - 1] = False
    return characters[kept].tobytes().decode("utf-32-le")
