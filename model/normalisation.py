"""Folds the many ways of typing a word into one. Training and serving both read words through this."""

import numpy as np
import polars as pl

from .words import LINK

LINK_WORD = "http"
MENTION_WORD = "@user"

# Letters that NFKC leaves as they are, in any order. It is slow, and 99 words in 100 have no others.
_PLAIN_LETTERS = r"\x00-\x7f\u00c0-\u0131\u0400-\u0481\u048a-\u04ff\u0621-\u064a"
_ARABIC_VOWEL_MARKS_AND_TATWEEL = [*map(chr, range(0x64B, 0x653)), "\u0640"]
# The last two, a soft hyphen and a word joiner, do not show.
ONE_LETTER = {"’": "'", "ʼ": "'", "ё": "е", "\u00ad": "", "\u2060": ""}
_SPELLINGS = {
    **ONE_LETTER,
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&apos;": "'",
    ":-": ":",
    ";-": ";",
    "#": "# ",
    "_": " ",
    **dict.fromkeys(_ARABIC_VOWEL_MARKS_AND_TATWEEL, ""),
}
_NEWLINE = ord("\n")
_OFTEN_DOUBLED = np.array([ord(character) for character in "ekols0()!?."])


def lower_case(words: pl.Series) -> pl.Series:
    """Also turns bold, wide and other such letters into plain ones."""
    odd = words.str.contains(f"[^{_PLAIN_LETTERS}]").arg_true()
    return words.clone().scatter(odd, words.gather(odd).str.normalize("NFKC")).str.to_lowercase()


def is_link(words: pl.Series) -> pl.Series:
    return words.str.contains(f"^(?:{LINK})")


def normalise(words: pl.Series) -> str:
    """The words, each on a line of its own. A hashtag becomes `#` and its words, with spaces between."""
    hashtags = words.str.starts_with("#").arg_true()
    words = (
        words.clone()
        .scatter(is_link(words).arg_true(), LINK_WORD)
        .scatter(words.str.starts_with("@").arg_true(), MENTION_WORD)
        .scatter(hashtags, words.gather(hashtags).str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2"))
    )
    lines = lower_case(words).extend_constant("", 1).str.join("\n")
    return _unstretched(lines.str.replace_many(_SPELLINGS).item())


def _unstretched(text: str) -> str:
    """Cuts a run of three or more to one, or to two where that may be meant: `good`, `))`."""
    characters = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
    repeats = characters[1:] == characters[:-1]
    thirds = np.flatnonzero(repeats[1:] & repeats[:-1] & (characters[2:] != _NEWLINE)) + 2
    kept = np.ones(len(characters), dtype=np.bool_)
    kept[thirds] = False
    kept[thirds[~np.isin(characters[thirds], _OFTEN_DOUBLED)] - 1] = False
    return characters[kept].tobytes().decode("utf-32-le")
